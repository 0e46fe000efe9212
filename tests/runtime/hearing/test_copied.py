"""One microphone on both channels is the user alone, through every interface."""

import json

import numpy as np
import pytest
import soundfile

from tests.support.commands import json_lines, run
from tests.support.released import FROZEN_LITE
from tests.support.scenes import LONG, Scene, play
from tests.support.speech import dialogue, events, hiss, placed, to_int16, types
from vap_edge import Pipeline
from vap_edge.ipc.wire import encode

VOICE = dialogue()[: 8 * 16_000, 0] + hiss(8 * 16_000)


def agent_speaks(messages):
    return any(message.type == "speech_start" and message.speaker == "agent" for message in messages)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0.8), (0.8, 1), (0.5, 1), (1, 0.1), (1, -1)])
def test_a_copy_at_any_gain_gives_the_frames_of_one_channel(gains):
    user, copy = (to_int16(VOICE * gain) for gain in gains)
    messages = play(Scene([user, copy]))
    assert messages == play(Scene([user]))
    assert "take_turn" in types(messages)


@pytest.mark.parametrize("suffix", ["wav", "mp3", "ogg"])
def test_replay_takes_a_quieter_copy_for_the_user_alone_and_says_so_once(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    soundfile.write(path, np.stack([VOICE, 0.8 * VOICE], axis=1), 16_000)
    result = run("vap_edge", "replay", path, "--model", FROZEN_LITE)
    alone = events(play(Scene([soundfile.read(path, dtype="float32")[0][:, 0]])))
    assert json_lines(result) == [json.loads(encode(event)) for event in alone]
    (note,) = result.stderr.splitlines()
    assert "the user alone" in note


def test_a_copy_is_no_reference_until_the_agent_speaks_on_it(caplog):
    caplog.set_level("INFO")
    with Pipeline(FROZEN_LITE, channels=2) as pipeline:
        assert not agent_speaks(pipeline.push(np.stack([VOICE, VOICE], axis=1)))
        assert not pipeline.barge_in
        assert agent_speaks(pipeline.push(np.stack([hiss(len(LONG)), LONG], axis=1)))
        assert pipeline.barge_in
    assert "now differ" in caplog.text


def test_a_channel_that_the_config_names_is_the_agent_whatever_it_holds():
    assert agent_speaks(play(Scene([VOICE, VOICE], config={"audio": {"agent_channel": 1}})))


@pytest.mark.parametrize(("gain", "start_s"), [(0.05, 0.0), (0.7, 0.5)])
def test_a_leak_with_no_delay_is_not_a_copy(gain, start_s):
    played = placed(4, (start_s, LONG))
    assert agent_speaks(play(Scene([gain * played + hiss(len(played)), played])))
