"""Group mode on one microphone each, with the real voice detector."""

import functools
import json

import numpy as np
import pytest
import soundfile

from tests.support.commands import assert_refused, json_lines, read_until, run
from tests.support.devices import raw_file_device
from tests.support.released import FROZEN_LITE
from tests.support.scenes import LONG, PAIR_AND_AGENT, QUESTION, SCENES, Scene, faint_trace, play
from tests.support.speech import dialogue, hiss, placed, to_int16
from vap_edge import Pipeline, VapEdgeError
from vap_edge.demo import script
from vap_edge.ipc.wire import encode
from vap_edge.service.child import ChildService
from vap_edge.service.microphone import GroupWatch

RATE = 16_000
TRIO = {"ann": 0, "bob": 1, "cy": 2}
TURNS = [(0, 1, 4), (1, 4.3, 7.3), (2, 7.6, 10.6), (0, 13, 17), (1, 15, 19)]


@functools.cache
def voice(speaker):
    """Unbroken speech at -26 dBFS."""
    lines = [line for line in script() if line.speaker == speaker]
    channel = dialogue()[:, int(speaker == "agent")]
    speech = np.concatenate(
        [channel[round(line.start_s * RATE) : round(line.end_s * RATE)] for line in lines]
    )
    return speech * 0.05 / speech.std()


def scene(gains_db=(0, 0, 0), turns=TURNS, seconds=21, noise=2e-4):
    """[n, 3]. Each microphone hears the others 12 dB down and 3 ms late, with an echo."""
    near = np.zeros((seconds * RATE, 3), np.float32)
    for person, start_s, end_s in turns:
        speech = np.roll(voice("agent" if person == 1 else "user"), -person * RATE)
        start, end = round(start_s * RATE), round(end_s * RATE)
        near[start:end, person] = np.resize(speech, end - start)
    far = near.sum(axis=1, keepdims=True) - near
    heard = near + 0.25 * np.roll(far, 48, axis=0) + 0.08 * np.roll(far, 700, axis=0)
    heard += np.random.default_rng(0).normal(0, noise, heard.shape)
    return heard * (10 ** (np.array(gains_db) / 20)).astype(np.float32)


def listen(channels=3, **config):
    return Pipeline(FROZEN_LITE, channels=channels, config={"group": {"microphones": TRIO}, **config})


def share(messages, name, start_s, end_s):
    return np.mean([name in m.speaking for m in messages if m.type == "group" and start_s < m.t <= end_s])


def times(messages, kind):
    return [message.t for message in messages if message.type == kind]


@pytest.mark.parametrize("gains_db", [(0, 0, 0), (-10, 8, 0), (8, 0, -10)])
def test_cross_talk_is_nobodys_speech_and_overlap_survives(gains_db):
    with listen() as pipeline:
        messages = pipeline.push(scene(gains_db))
    for person, start_s, end_s in [*TURNS[:3], (0, 13, 15), (1, 17.5, 19)]:
        shares = [share(messages, name, start_s + 0.2, end_s) for name in TRIO]
        assert shares.pop(person) > 0.7  # their speech has pauses
        assert max(shares) < 0.15
    ann, bob, cy = (share(messages, name, 15.2, 17) for name in TRIO)
    assert min(ann, bob) > 0.6 > 0.1 > cy
    assert [int(t) for t in times(messages, "take_turn")] == [11, 19]


def test_gains_are_learned_from_speech_where_no_noise_tells_them():
    with listen() as pipeline:
        messages = pipeline.push(scene((-10, 8, 0), noise=0))
    assert share(messages, "ann", 13.2, 15) > 0.8
    assert share(messages, "bob", 13.2, 15) < 0.15


def test_block_sizes_the_order_of_channels_and_a_reset_change_nothing():
    audio = scene((-3, 3, 0))[: 12 * RATE]
    with listen() as pipeline:
        whole = pipeline.push(audio)
        pipeline.reset()
        assert [m for piece in np.array_split(audio, 333) for m in pipeline.push(piece)] == whole
    with listen(group={"microphones": {"cy": 0, "ann": 1, "bob": 2}}) as pipeline:
        assert pipeline.push(audio[:, [2, 0, 1]]) == whole


@pytest.mark.parametrize("referenced", [True, False])
def test_the_agents_echo_is_nobodys_turn(referenced):
    agent = np.pad(np.resize(voice("agent"), 8 * RATE), (0, 4 * RATE))
    room = scene(turns=[], seconds=12) + np.roll(agent, 1200)[:, None] * np.float32([0.5, 0.3, 0.2])
    with listen(4, audio={"agent_channel": 3 if referenced else "none"}) as pipeline:
        audio = np.column_stack([room, agent])
        pipeline.send({"type": "agent", "speaking": not referenced})
        messages = pipeline.push(audio[: 8 * RATE])
        pipeline.send({"type": "agent", "speaking": False})
        messages += pipeline.push(audio[8 * RATE :])
        assert pipeline.echo == ("leak" if referenced else "unknown")
    assert times(messages, "yield_turn") == times(messages, "take_turn") == []
    assert share(messages, "agent", 0, 8) > 0.7
    assert max(share(messages, name, 3, 12) for name in TRIO) < 0.1


def test_a_duck_that_the_echo_caused_is_taken_back_as_soon_as_the_leak_is_found():
    echoing = SCENES["a group with echo"]()
    messages = []
    with Pipeline(FROZEN_LITE, channels=3, config=echoing.config) as pipeline:
        for block in np.stack(echoing.channels, axis=1)[: 2 * RATE].reshape(-1, 640, 3):
            messages += pipeline.push(block)
            if pipeline.echo == "leak":
                break
        assert (pipeline.echo, pipeline.state) == ("leak", "agent")
    assert times(messages, "duck") < times(messages, "resume") == [pipeline.t]


def test_the_agents_faint_cross_talk_is_nobodys_speech_though_another_microphone_is_in_use():
    played = placed(7, (0.0, LONG)) / 10
    ann = placed(7, (3.0, QUESTION)) / 10 + hiss(len(played), -55)
    messages = play(Scene([ann, faint_trace(played), played], config=PAIR_AND_AGENT))
    assert share(messages, "bob", 0, 7) == 0
    (stopped_s,) = times(messages, "yield_turn")
    assert 3 < stopped_s < 4.5


def test_a_microphone_that_is_not_in_use_is_left_out():
    with listen() as pipeline:
        pipeline.send({"type": "activity", "speaking": [], "present": ["bob", "cy"]})
        messages = pipeline.push(scene()[: 4 * RATE])
        with pytest.raises(VapEdgeError, match="the microphones say"):
            pipeline.send({"type": "activity", "speaking": ["bob"]})
    assert {(message.speaking, *message.p_speaking) for message in messages} == {((), "agent", "bob", "cy")}


def test_lost_audio_is_not_silence_and_the_turn_goes_on():
    audio = scene()
    with listen() as pipeline:
        messages = (
            pipeline.push(audio[: 3 * RATE])
            + pipeline.skip(5.03)
            + pipeline.push(audio[11 * RATE : 13 * RATE])
        )
    assert not [t for t in times(messages, "group") if 3 < t < 8.1]
    (offered_s,) = times(messages, "take_turn")
    assert offered_s >= 8.6


def test_a_dead_microphone_is_named():
    watch = GroupWatch(RATE, TRIO, dead_after_s=2)
    watch.hear(scene(seconds=21) * np.float32([1, 0, 1]))
    assert watch.problem.detail.startswith("bob: ")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"group": {"microphones": {"a": 0, "b": 5}}}, "'b' on channel 5"),
        ({"group": {"microphones": {"a": 0, "b": 0}}}, "same channel"),
        ({"group": {"microphones": {"a": 0, "agent": 1}}}, "agent_channel"),
        ({"group": {"microphones": {"a": 0}}}, "2 to 16"),
        ({"group": {"microphones": TRIO, "source": "activity"}}, "remove one"),
        ({"audio": {"agent_channel": 2}}, "also in group.microphones"),
        ({"audio": {"agent_device": "hw:9"}}, "agent_audio"),
    ],
)
def test_a_bad_config_is_refused(config, cause):
    with pytest.raises(VapEdgeError, match=cause):
        listen(**config)


def test_the_service_gives_what_replay_gives(tmp_path):
    soundfile.write(tmp_path / "a.wav", scene(turns=[(1, 0.3, 1.5)], seconds=3), RATE)
    replayed = json_lines(run("vap_edge", "replay", tmp_path / "a.wav", "--group"))
    with ChildService("--input", tmp_path / "a.wav", "--group", "--wait-for-subscriber") as service:
        _, *live = service.connect()
    assert [json.loads(encode(message, seq=None, captured=None)) for message in live] == replayed
    assert {tuple(line["speaking"]) for line in replayed if line["type"] == "group"} == {(), ("1",)}
    assert_refused(run("vap_edge", "replay", tmp_path / "a.wav", tmp_path / "a.wav", "--group"), "one file")


def test_a_device_is_asked_for_every_microphones_channel(tmp_path):
    env = raw_file_device(tmp_path, to_int16(scene()).tobytes())
    (tmp_path / "a.toml").write_text("[group]\nmicrophones = {ann = 0, bob = 1, cy = 2}")
    with ChildService("--device", "mic", "--config", tmp_path / "a.toml", env=env) as service:
        assert read_until(service.connect(), "group")[-1].p_speaking.keys() == {"agent", *TRIO}
        assert "3 channel(s)" in service.log()
