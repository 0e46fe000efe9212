"""A reference that stays silent while the agent is heard is a fault, and no healthy set-up is."""

import numpy as np
import pytest

from tests.support.scenes import LONG, QUESTION, STARTS, STOPS, Scene, in_a_room, play, streamed
from tests.support.speech import echo_of, hiss, placed
from vap_edge import Pipeline
from vap_edge.requests import GetStatus, Reset

FIRST, SECOND = placed(10, (0.5, LONG[:48_000])), placed(10, (6, LONG[:48_000]))
MICROPHONE = in_a_room(echo_of(FIRST + SECOND, 0.1)[: len(FIRST)])
SILENCE = np.zeros_like(FIRST)
FLAGS = ((0.5, STARTS), (3.5, STOPS), (6.0, STARTS), (9.0, STOPS))


def notices(scene):
    return [(each.type, each.code) for each in play(scene) if each.type in ("fault", "recovered")]


@pytest.mark.parametrize("noise", [SILENCE, hiss(len(FIRST), -70, seed=3)], ids=["zeros", "hiss"])
def test_playback_that_bypasses_the_reference_is_a_fault_until_it_is_mended(noise):
    found = notices(Scene([MICROPHONE, SECOND + noise], FLAGS))
    assert found == [("fault", "reference_silent"), ("recovered", "reference_silent")]


def test_status_has_it_for_the_next_visitor_too():
    script = (*FLAGS[:2], (4.0, Reset()), (5.0, GetStatus()))
    (status,) = (each for each in play(Scene([MICROPHONE, SILENCE], script)) if each.type == "status")
    assert status.faults == ("reference_silent",)


def test_another_stream_starts_with_no_fault():
    with Pipeline(channels=2) as pipeline:
        pipeline.send(STARTS)
        pipeline.push(np.stack([MICROPHONE, SILENCE], axis=1)[:56_000])
        assert pipeline.faults == ("reference_silent",)
        pipeline.reset()
        assert pipeline.faults == ()


def test_a_reply_that_is_no_longer_streamed_is_a_fault():
    script = ((0.0, streamed(LONG[:8000])), *FLAGS[2:])
    assert notices(Scene([MICROPHONE], script)) == [("fault", "reference_silent")]


HEALTHY = {
    "a reference": Scene([MICROPHONE, FIRST + SECOND], FLAGS),
    "flags alone": Scene([MICROPHONE], FLAGS),
    "one microphone on two channels": Scene([MICROPHONE, MICROPHONE], FLAGS),
    "no echo": Scene([in_a_room(SILENCE), SILENCE], FLAGS),
    "a headset": Scene([MICROPHONE, SILENCE], FLAGS, {"audio": {"microphone_cancels_echo": True}}),
    "a word over an early flag": Scene(
        [in_a_room(placed(10, (4, QUESTION[:16_000]))), SECOND], ((3.0, STARTS),)
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_no_alarm_with(name):
    assert notices(HEALTHY[name]) == []
