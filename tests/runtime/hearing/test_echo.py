"""The agent's own voice. The toy model calls any sound speech, so it is a harsher judge than `lite`."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.released import FROZEN_LITE
from tests.support.scenes import faint_trace, streamed
from tests.support.speech import dialogue, echo_of, hiss, placed, said, to_int16, types
from tests.support.toy_model import write_toy_model
from vap_edge import Pipeline
from vap_edge.audio.files import read_audio
from vap_edge.audio.resample import converter
from vap_edge.errors import InputError
from vap_edge.hearing.echo.control import EchoControl
from vap_edge_bench.field.echo_devices import ducked

RATE = 16_000
LONG, SHORT = said("agent", "turn"), said("agent", "turn", index=1)
QUESTION = said("user", "interruption")
PLAYED = placed(16, (0.0, LONG), (8.0, SHORT), (12.0, SHORT))
TURNS = {"yield_turn", "take_turn"}


def microphone(*sounds):
    return sum(sounds) + hiss(len(sounds[0]))


def hear(heard, played, model=FROZEN_LITE, **options):
    with Pipeline(model, RATE, 2, **options) as pipeline:
        return pipeline.push(np.stack([heard, played], axis=1)), pipeline.status()


def interrupted_at(messages, onset_s):
    (stop,) = (message for message in messages if message.type == "yield_turn")
    return 0 < stop.t - onset_s < 1.5


def with_cross_talk(audio):
    """As two headsets in one room record it: quietly, and each with a trace of the other."""
    return (audio + np.roll(audio[:, ::-1], 80, axis=0) / 25) / 10


CLEAN = {
    "demo": dialogue,
    "parity": lambda: read_audio(Path(__file__).parents[2] / "parity/dialogue.flac", RATE),
    "headsets": lambda: with_cross_talk(dialogue()),
    "talking at once": lambda: np.stack([np.resize(QUESTION, len(PLAYED)), PLAYED], axis=1),
    "noisy": lambda: dialogue() + np.outer(hiss(len(dialogue()), -35), [1, 0]).astype(np.float32),
}


@pytest.mark.parametrize("block_samples", [320, 640, 1600])
@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_recording_is_not_touched(name, block_samples):
    audio = CLEAN[name]()
    block = np.zeros((2, block_samples), np.float32)
    control = EchoControl(block, RATE, cancel=True)
    for piece in audio[: len(audio) // block_samples * block_samples].reshape(-1, block_samples, 2):
        block[:] = piece.T
        control.process()
        assert np.array_equal(block, piece.T)
    assert control.verdict != "leak"
    assert control.verdict == "clean" or name != "demo"


@pytest.mark.parametrize(
    ("delay_s", "reverberation_s", "gain_db"),
    [(0.02, 0.2, 6), (0.1, 1.5, 0), (0.25, 0.6, -25), (0.5, 0.3, -6), (0.0, 0.01, -6)],
)
def test_an_echo_from_the_very_first_word_causes_no_turn(toy_model, delay_s, reverberation_s, gain_db):
    heard = microphone(echo_of(PLAYED, delay_s, reverberation_s, gain_db))
    for model in ("lite", toy_model):
        messages, status = hear(heard, PLAYED, model)
        assert not TURNS & set(types(messages))
        assert types(messages).count("duck") == types(messages).count("resume")
    assert (status.echo, status.barge_in) == ("leak", True)
    assert status.echo_delay_s == pytest.approx(delay_s, abs=0.005)


def test_the_echo_of_one_short_word_is_no_turn(toy_model):
    played = placed(4, (0.5, SHORT[: round(0.4 * RATE)]))
    messages, _ = hear(microphone(echo_of(played, 0.25)), played, toy_model)
    assert not TURNS & set(types(messages))


def test_with_cancellation_off_the_leak_is_only_reported(toy_model):
    config = {"audio": {"cancel_echo": False}}
    messages, status = hear(microphone(echo_of(PLAYED, 0.1)), PLAYED, toy_model, config=config)
    assert "yield_turn" in types(messages)
    assert status.echo == "leak"


def clipped(played):
    return np.tanh(8 * played) / 8


def on_a_slower_clock(played):
    return placed(16, (0, converter(1).process(played, 1.0001)))


@pytest.mark.parametrize("loudspeaker", [np.copy, clipped, on_a_slower_clock, ducked])
def test_a_person_is_heard_over_the_echo(loudspeaker):
    played = placed(16, (0.3, LONG), (8.0, LONG))
    heard = microphone(echo_of(loudspeaker(played), 0.12), placed(16, (12.0, QUESTION)))
    assert interrupted_at(hear(heard, played)[0], 12.0)


def test_a_reference_that_trails_its_echo_is_put_ahead_of_it():
    played = placed(8, (0.3, LONG))
    heard = microphone(echo_of(played, 0.0), placed(8, (4.0, QUESTION)))
    messages, status = hear(heard, np.roll(played, 800))
    assert interrupted_at(messages, 4.0)
    assert status.echo_delay_s == pytest.approx(-0.05, abs=0.005)


@pytest.mark.parametrize("hop_samples", [240, 640, 1600])
def test_block_size_changes_nothing_and_a_new_stream_forgets_the_room(tmp_path, hop_samples):
    played = placed(4.8, (0.0, SHORT))
    audio = np.stack([microphone(echo_of(played, 0.08)), played], axis=1)
    cuts = np.random.default_rng(0).integers(0, 2000, 80).cumsum()
    with Pipeline(write_toy_model(tmp_path, hop_samples), RATE, 2) as pipeline:
        whole = pipeline.push(audio)
        assert (pipeline.echo, TURNS & set(types(whole))) == ("leak", set())
        pipeline.reset()
        assert [message for piece in np.split(audio, cuts) for message in pipeline.push(piece)] == whole


def test_echo_is_cancelled_at_mimis_rate_too():
    played = placed(4, (0, said("agent", "turn", 24_000)), rate=24_000)
    audio = np.stack([echo_of(played, 0.1, rate=24_000), played], axis=1)
    block, cleaned = np.zeros((2, 1920), np.float32), []
    control = EchoControl(block, 24_000, cancel=True)
    for piece in audio.reshape(-1, 1920, 2):
        block[:] = piece.T
        control.process()
        cleaned.append(block[0].copy())
    assert np.std(cleaned[12:]) < audio[:, 0].std() / 30


def test_the_echo_of_audio_that_was_lost_is_no_turn():
    audio = np.stack([microphone(echo_of(PLAYED, 0.25)), PLAYED], axis=1)
    messages = []
    with Pipeline(FROZEN_LITE, channels=2) as pipeline:
        for piece in np.array_split(audio, 7):
            messages += pipeline.push(piece[: -RATE // 2]) + pipeline.skip(0.5)
    assert not TURNS & set(types(messages))


def test_streamed_audio_is_cancelled_though_each_utterance_starts_differently_late():
    played = placed(20, (0.1, LONG), (8.16, SHORT), (12.07, LONG))
    heard = microphone(echo_of(played, 0.0), placed(20, (16.0, QUESTION)))
    messages = []
    with Pipeline(FROZEN_LITE) as pipeline:
        assert not pipeline.barge_in
        for piece, index in zip(np.split(heard, [8 * RATE, 12 * RATE]), (0, 1, 0), strict=True):
            for chunk in np.array_split(said("agent", "turn", 22_050, index), 7):
                pipeline.send(streamed(chunk, 22_050))
            messages += pipeline.push(piece)
        assert (pipeline.barge_in, pipeline.echo) == (True, "leak")
    assert interrupted_at(messages, 16.0)
    assert all(message.t > 16 for message in messages if message.type == "take_turn")


def test_streamed_audio_plays_from_the_very_sample_at_which_it_was_sent():
    user, agent = to_int16(placed(5, (0.1, QUESTION))), to_int16(placed(5, (1.2345, SHORT)))
    with Pipeline(FROZEN_LITE) as pipeline:
        messages = pipeline.push(user[:19_752])
        pipeline.send(streamed(SHORT))
        messages += pipeline.push(user[19_752:])
    assert messages == hear(user, agent)[0]


@pytest.mark.parametrize("flag", [False, True])
def test_a_reply_inside_the_agents_trailing_zeros_is_an_ordinary_turn(flag):
    end_s = len(SHORT) / RATE
    heard = microphone(echo_of(placed(8, (0, SHORT)), 0.1), placed(8, (end_s + 0.7, said("user", "turn"))))
    with Pipeline(FROZEN_LITE) as pipeline:
        pipeline.send({"type": "agent", "speaking": flag})
        pipeline.send(streamed(placed(end_s + 1.5, (0, SHORT))))
        messages = pipeline.push(heard[: round((end_s + 1.5) * RATE)])
        pipeline.send({"type": "agent", "speaking": False})
        messages += pipeline.push(heard[round((end_s + 1.5) * RATE) :])
    late = types(message for message in messages if message.t > end_s)
    assert [kind for kind in late if kind in (*TURNS, "duck")] == ["take_turn"]


def test_an_agent_that_stops_drops_its_queue_and_the_queue_is_bounded(toy_model):
    with Pipeline(toy_model) as pipeline:
        pipeline.send(streamed(np.resize(LONG, 100 * RATE)))
        with pytest.raises(InputError, match="120 s"):
            pipeline.send(streamed(np.resize(LONG, 21 * RATE)))
        with pytest.raises(InputError, match="odd"):
            pipeline.send({"type": "agent_audio", "sample_rate": RATE, "pcm": "AA=="})
        pipeline.push(np.zeros(RATE, np.int16))
        assert pipeline.state == "agent"
        pipeline.send({"type": "agent", "speaking": False})
        pipeline.push(np.zeros(RATE, np.int16))
        assert pipeline.state == "idle"
    with (
        Pipeline(toy_model, channels=2) as pipeline,
        pytest.raises(InputError, match="already being captured"),
    ):
        pipeline.send(streamed(SHORT))


def with_agent_messages(heard, speaking_s, model=FROZEN_LITE, **audio):
    """The events where only `agent` messages say that the agent speaks, from the start."""
    with Pipeline(model, config={"audio": audio}) as pipeline:
        assert pipeline.barge_in == bool(audio)
        pipeline.send({"type": "agent", "speaking": True})
        messages = pipeline.push(heard[: round(speaking_s * RATE)])
        pipeline.send({"type": "agent", "speaking": False})
        return types(messages + pipeline.push(heard[round(speaking_s * RATE) :]))


@pytest.mark.parametrize(("delay_s", "reverberation_s"), [(0.02, 0.2), (0.25, 1.2)])
def test_without_a_reference_the_agent_cannot_stop_itself(toy_model, delay_s, reverberation_s):
    echo = echo_of(placed(9, (0, SHORT)), delay_s, reverberation_s)
    for model in ("lite", toy_model):
        assert with_agent_messages(microphone(echo), len(SHORT) / RATE, model) == [
            "speech_start",
            "speech_end",
        ]
        answered = microphone(echo, placed(9, (3.0, QUESTION)))
        assert with_agent_messages(answered, len(SHORT) / RATE, model).count("take_turn") == 1


def test_a_burst_of_echo_as_a_microphones_own_canceller_settles_is_no_turn():
    heard = microphone(placed(6, (0.05, SHORT[:2400])))
    assert not TURNS & set(with_agent_messages(heard, 2.5, microphone_cancels_echo=True))


def test_an_agent_message_that_is_never_taken_back_expires(toy_model):
    with Pipeline(toy_model) as pipeline:
        pipeline.send({"type": "agent", "speaking": True})
        _, end = (
            message for message in pipeline.push(np.zeros(121 * RATE, np.int16)) if message.type != "frame"
        )
    assert (end.type, end.t) == ("speech_end", 120.04)


def test_cross_talk_too_faint_to_cancel_is_not_the_user():
    played = PLAYED / 10
    trace = faint_trace(played)
    messages, _ = hear(trace, played)
    assert "speech_start" in types(hear(trace, 0 * played)[0])  # the model does take it for a voice
    assert not {"duck", *TURNS} & set(types(messages))
    assert interrupted_at(hear(trace + placed(16, (3.0, QUESTION)) / 30, played)[0], 3.0)
