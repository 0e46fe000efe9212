"""Through real libasound, to the real server and pipeline."""

import asyncio
import itertools
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from tests.support.commands import PATIENCE_S, wait_until
from tests.support.devices import alsa_environment, cards
from tests.support.stepped import stepped_service
from vap_edge import Loudspeaker, VapEdgeError
from vap_edge.loudspeaker import output
from vap_edge.loudspeaker.player import LEAD_S
from vap_edge.messages import Cancel, Duck, Resume, Utterance, YieldTurn
from vap_edge.requests import AgentAudio

RATE = 16_000
LEVEL = 10_000
RISING = np.arange(1, 2_001, dtype=np.int16)


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    config = cards(folder, RATE, 1, "default") + (
        f'pcm.stereo {{ type card path "{folder}/default" rate 44100 channels 2 }}'
    )
    alsa_environment(folder, config)
    return folder


@pytest.fixture
def card(devices, monkeypatch):
    """The file that is played into."""
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(devices / "asound.conf"))
    (devices / "default").unlink(missing_ok=True)
    (devices / "default").touch()
    return devices / "default"


@contextmanager
def talking(path, channels=1, **options):
    with (
        stepped_service(path / "s", channels=channels) as service,
        Loudspeaker(path / "s", **options) as speaker,
    ):
        service.serve_until(lambda: service.requests)
        service.server.poll(0)
        yield service, speaker


def played(card):
    return np.fromfile(card, "<i2")


def sound(samples):
    """Less the silence that keeps the device going."""
    return samples[samples != 0]


def shared(service):
    pieces = [request.pcm for request in service.requests if isinstance(request, AgentAudio)]
    return np.frombuffer(b"".join(pieces), "<i2")


def endless():
    return itertools.repeat(np.full(RATE, LEVEL, np.int16))


def test_every_kind_of_audio_is_played_exactly_in_order_and_at_its_own_pace(short_path, card):
    raw, floats = RISING.tobytes(), RISING / 32768
    kinds = [RISING, raw, floats, np.stack([floats, floats], 1).astype("f4"), [raw[:7], b"", raw[7:]]]
    kinds += [iter(np.array_split(floats, 9)), RISING[:0]]
    with talking(short_path) as (service, speaker):
        began = time.monotonic()
        replies = [speaker.say(audio, RATE) for audio in kinds]
        service.serve_until(lambda: len(sound(shared(service))) == 6 * len(RISING))
        assert time.monotonic() - began >= 6 * len(RISING) / RATE - 1.01 * LEAD_S
    assert [(x.done, x.interrupted, x.heard_s) for x in replies[:-1]] == 6 * [(True, False, 0.125)]
    assert (replies[-1].done, replies[-1].heard_s) == (True, 0)
    assert np.array_equal(sound(played(card)), np.tile(RISING, 6))
    assert card.read_bytes().startswith(shared(service).tobytes())
    with pytest.raises(VapEdgeError, match="closed"):
        speaker.say(RISING, RATE)


def test_any_rate_keeps_its_pitch_on_a_card_that_has_only_one(short_path, card):
    tones = {8_000: 500, 44_100: 1_000, 192_000: 2_000}
    with talking(short_path, device="stereo") as (service, speaker):
        for rate, pitch in tones.items():
            before = len(played(card)) // 2
            reply = speaker.say(0.5 * np.sin(2 * np.pi * pitch * np.arange(rate // 5) / rate), rate)
            service.serve_until(lambda reply=reply: reply.done)
            left, right = played(card).reshape(-1, 2)[before:].T
            assert np.array_equal(left, right)
            assert np.abs(np.fft.rfft(sound(left), 44_100)).argmax() == pytest.approx(pitch, rel=0.05)
            assert np.sum((left / 32768) ** 2) == pytest.approx(0.125 * 44_100 / 5, rel=0.03)
    assert {request.sample_rate for request in service.requests[1:]} == {44_100}


def test_it_ducks_resumes_and_stops_with_no_help_from_the_agent_and_no_click(short_path, card):
    closed = threading.Event()

    def pieces():
        try:
            yield from endless()
        finally:
            closed.set()

    with talking(short_path) as (service, speaker):
        reply, following = speaker.say(pieces(), RATE), speaker.say(RISING, RATE)
        for event, level in [(None, LEVEL), (Duck(t=1), 0.3 * LEVEL), (Resume(t=2), LEVEL)]:
            service.tell(*filter(None, [event]))
            service.serve_until(lambda level=level: list(shared(service)[-50:]) == 50 * [level])
        service.tell(Duck(t=3), YieldTurn(t=3))
        service.serve_until(lambda: reply.done and following.done)
    assert closed.wait(PATIENCE_S)
    heard = sound(played(card))
    assert np.abs(np.diff(heard, append=0)).max() <= LEVEL / 300
    assert (reply.interrupted, reply.heard_s) == (True, pytest.approx(len(heard) / RATE, abs=0.001))
    assert (following.interrupted, following.heard_s) == (True, 0)


def test_a_reply_to_a_turn_that_was_cancelled_while_it_was_composed_is_not_played(short_path, card):
    with talking(short_path) as (service, speaker):
        filler = speaker.say(endless(), RATE)
        service.tell(Cancel(t=2))
        service.serve_until(lambda: filler.done)
        late = speaker.say(-RISING, RATE, answers=Utterance(t=1.9)).wait(PATIENCE_S)
    assert (late.interrupted, late.heard_s, played(card).min(initial=0)) == (True, 0, 0)


def test_where_the_agent_s_audio_is_captured_it_soon_sends_none(short_path, card, caplog):
    with talking(short_path, channels=2) as (service, speaker):
        speaker.say(endless(), RATE)
        service.serve_until(lambda: len(played(card)) > len(shared(service)) + RATE // 2)
        service.tell(Duck(t=1))
        service.serve_until(lambda: played(card)[-1] == 0.3 * LEVEL)
        sent = len(shared(service))
        service.serve_until(lambda: len(played(card)) > sent + RATE)
        speaker.stop()
    assert 0 < sent == len(shared(service))
    assert not caplog.records


def test_it_plays_on_through_a_restart_of_the_service_and_then_obeys_the_new_one(short_path, card):
    with stepped_service(short_path / "s") as service:
        speaker = Loudspeaker(short_path / "s")
        reply = speaker.say(endless(), RATE)
        service.serve_until(lambda: service.requests)
        service.tell(Duck(t=9))
        service.serve_until(lambda: 0.3 * LEVEL in played(card))
    with speaker:
        wait_until(lambda: played(card)[-1] == LEVEL)
        with stepped_service(short_path / "s") as service:
            service.serve_until(lambda: len(shared(service)))
            service.tell(YieldTurn(t=0.1))
            service.serve_until(lambda: reply.done)
    assert reply.interrupted


@pytest.mark.parametrize("fault", ["No such device", "taken no audio"])
def test_a_dead_device_fails_the_reply_and_the_next_one_tries_again(
    short_path, card, caplog, monkeypatch, fault
):
    monkeypatch.setattr(output, "_STUCK_S", 0.05)
    with talking(short_path) as (service, speaker):
        reply = speaker.say(endless(), RATE)
        service.serve_until(lambda: len(played(card)))
        card.unlink() if fault == "No such device" else card.chmod(0o755)
        with pytest.raises(VapEdgeError, match=f"'default'.*{fault}.*speaker-test"):
            reply.wait(PATIENCE_S)
        card.unlink(missing_ok=True)
        card.touch()
        assert not speaker.say(RISING, RATE).wait(PATIENCE_S).interrupted
    assert np.array_equal(sound(played(card)), RISING)
    assert [fault in message for message in caplog.messages] == [True]


def test_mistakes_are_refused_at_once(short_path, card):
    with pytest.raises(VapEdgeError, match="no service"):
        Loudspeaker(short_path / "s")
    with pytest.raises(VapEdgeError, match=r"'nonesuch'.*aplay -L"), talking(short_path, device="nonesuch"):
        pass
    mistakes = {
        "a str": ("hello", RATE),
        "WAV": (b"RIFF\0\0\0\0WAVEfmt ", RATE),
        "shape": (RISING[None], RATE),
        "NaN": (np.full(9, np.nan), RATE),
        "scale float": (RISING.astype(float), RATE),
        "sample rate": (RISING, 16),
    }
    with talking(short_path) as (_, speaker):
        for words, arguments in mistakes.items():
            with pytest.raises(VapEdgeError, match=words):
                speaker.say(*arguments)
    assert not len(played(card))


def test_a_source_that_fails_is_played_as_far_as_it_got_and_its_words_are_not_logged(
    short_path, card, caplog
):
    def pieces():
        yield RISING
        raise KeyError("secret")

    with talking(short_path) as (_, speaker), pytest.raises(KeyError, match="secret"):
        speaker.say(pieces(), RATE).wait(PATIENCE_S)
    assert np.array_equal(sound(played(card)), RISING)
    assert ("KeyError" in caplog.text, "secret" in caplog.text) == (True, False)


def test_asyncio_streams_awaits_and_stops_a_synthesiser_that_has_hung(short_path, card):
    async def converse(service):
        async def serve():
            while True:
                service.server.poll(0)
                await asyncio.sleep(0.005)

        async def pieces():
            try:
                yield RISING
                await more.wait()
                yield RISING.tobytes()
                await asyncio.Event().wait()
            finally:
                closed.set()

        async def until_heard(seconds):
            while reply.heard_s < seconds:
                await asyncio.sleep(0.005)

        serving, more, closed = asyncio.create_task(serve()), asyncio.Event(), asyncio.Event()
        async with Loudspeaker(short_path / "s") as speaker:
            reply = speaker.say(pieces(), RATE)
            await until_heard(0.125)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(reply, 0.01)
            more.set()
            await until_heard(0.25)
            speaker.stop()
            assert (await reply).interrupted
            await closed.wait()
        serving.cancel()

    with stepped_service(short_path / "s") as service:
        asyncio.run(asyncio.wait_for(converse(service), PATIENCE_S))
    assert np.array_equal(sound(played(card)), np.tile(RISING, 2))
