"""Slow and unsteady players, small loudspeakers, and what the gate leaves of a person."""

import numpy as np
import pytest

from tests.support.released import FROZEN_LITE
from tests.support.scenes import LONG, OKAY, QUESTION, RATE, SHORT, Scene, in_a_room, play, streamed
from tests.support.speech import echo_of, hiss, placed
from vap_edge import Pipeline
from vap_edge.hearing.echo.control import EchoControl
from vap_edge.requests import Reset
from vap_edge_bench.field.echo_devices import DEVICES

BLOCK = 640
HASTY = {"decisions": {"min_interruption_s": 0.32, "max_backchannel_s": 0.32}}


def times(messages, *kinds, after=0.0):
    return [message.t for message in messages if message.type in kinds and message.t > after]


def hear(heard, played, *script):
    return play(Scene([heard, played], script, HASTY))


def through_the_stage(heard, played):
    """What the model would get, and each block's verdict."""
    block = np.zeros((2, BLOCK), np.float32)
    control, cleaned, verdicts = EchoControl(block, RATE, cancel=True), [], []
    for piece in np.stack([heard, played], axis=1).reshape(-1, BLOCK, 2):
        block[:] = piece.T
        control.process()
        cleaned.append(block[0].copy())
        verdicts.append(control.verdict)
    return np.concatenate(cleaned), verdicts


def share_kept(cleaned, sound, start_s):
    """The gain with which `sound` has come through: on time, or 0.1 s late if it opened the gate."""
    starts = (round((start_s + late_s) * RATE) for late_s in (0, 0.1))
    return max(cleaned[start:][: len(sound)].dot(sound) for start in starts) / sound.dot(sound)


@pytest.mark.parametrize("reply_s", [1.0, 2.4])
@pytest.mark.parametrize("delay_s", [0.65, 1.05, 1.3, 2.0, 3.0])
def test_a_late_echo_of_the_first_reply_is_no_turn_and_never_clean(delay_s, reply_s):
    played = placed(8, (0.3, SHORT[: round(reply_s * RATE)]))
    heard = in_a_room(echo_of(played, delay_s))
    assert times(hear(heard, played), "yield_turn", "take_turn") == []
    assert list(dict.fromkeys(through_the_stage(heard, played)[1])) == ["unknown", "leak"]


def test_a_person_is_heard_over_an_echo_that_is_a_second_late():
    played = placed(10, (0.3, LONG))
    messages = hear(in_a_room(echo_of(played, 1.0), placed(10, (4.0, QUESTION))), played)
    assert 4.0 < times(messages, "yield_turn")[0] < 4.7


def test_a_clean_microphone_is_called_so_once_the_latest_echo_is_overdue():
    played = placed(6, (0.0, SHORT[:RATE]))
    verdicts = through_the_stage(hiss(len(played)), played)[1]
    assert 3.2 < verdicts.index("clean") * BLOCK / RATE < 4.2
    assert verdicts[-1] == "clean"


def test_a_loudspeaker_that_is_turned_up_overturns_a_clean_verdict():
    muted, loud = placed(12, (0.0, SHORT)), placed(12, (6.0, LONG))
    verdicts = through_the_stage(in_a_room(echo_of(loud, 1.0)), muted + loud)[1]
    assert list(dict.fromkeys(verdicts)) == ["unknown", "clean", "leak"]
    assert verdicts.index("leak") * BLOCK / RATE < 7.6


def test_an_idle_players_hiss_earns_no_clean_verdict():
    played = placed(8, (5.0, SHORT)) + hiss(8 * RATE, -55, seed=1)
    assert "clean" not in through_the_stage(in_a_room(echo_of(played, 1.0, gain_db=-15)), played)[1]


@pytest.mark.parametrize("onset_s", [0.5, 1.3, 2.5, 4.5])
def test_with_a_clean_microphone_the_first_reply_is_stopped_promptly(onset_s):
    played = placed(7, (0.3, LONG))
    messages = hear(in_a_room(placed(7, (onset_s, QUESTION))), played)
    assert 0 < times(messages, "yield_turn")[0] - onset_s < 0.7


def test_a_reset_keeps_the_room_and_a_new_stream_does_not():
    played = placed(11, (0.3, SHORT), (7.0, SHORT))
    audio = np.stack([in_a_room(echo_of(played, 0.3)), played], axis=1)
    with Pipeline(FROZEN_LITE, channels=2) as pipeline:
        pipeline.push(audio[:100_100])
        pipeline.send(Reset())
        assert (pipeline.echo, pipeline.echo_delay_s) == ("leak", pytest.approx(0.3, abs=0.002))
        assert times(pipeline.push(audio[100_100:]), "duck", "yield_turn", "take_turn") == []
        pipeline.reset()
        assert (pipeline.echo, pipeline.echo_delay_s) == ("unknown", None)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("delay_s", "reset_s"), [(0.2, 2.03), (1.0, 0.91), (1.0, 2.51)])
def test_echo_that_is_on_its_way_at_a_reset_is_no_turn(delay_s, reset_s, stream):
    played = placed(7, (0, LONG[: round(reset_s * RATE)]))
    heard = in_a_room(echo_of(played, delay_s))
    if stream:
        messages = play(Scene([heard], ((0, streamed(LONG)), (reset_s, Reset())), HASTY))
    else:
        messages = hear(heard, played, (reset_s, Reset()))
    assert times(messages, "yield_turn", "take_turn") == []


@pytest.mark.parametrize("reverberation_s", [0.001, 0.5])
def test_a_delay_that_differs_for_each_reply_causes_no_duck_after_the_first(reverberation_s):
    starts_s, delays_s = 0.3 + 3.5 * np.arange(5), (0.1, 0.17, 0.02, 0.165, 0.1603)
    replies = [LONG[index * RATE :][: 2 * RATE] for index in range(5)]
    played, late = (placed(18, *zip(at, replies, strict=True)) for at in (starts_s, starts_s + delays_s))
    messages = hear(in_a_room(echo_of(late, 0, reverberation_s)), played)
    assert times(messages, "duck", after=3) == times(messages, "yield_turn", "take_turn") == []


@pytest.mark.parametrize(("first_s", "then_s"), [(0.1, 1.0), (1.0, 0.1)])
def test_another_loudspeaker_is_found_in_its_first_reply(first_s, then_s):
    first, then = placed(12, (0.3, SHORT)), placed(12, (7.0, SHORT))
    heard = in_a_room(echo_of(first, first_s), echo_of(then, then_s))
    assert times(hear(heard, first + then), "yield_turn", "take_turn") == []


@pytest.mark.parametrize("name", DEVICES)
def test_a_devices_echo_stops_nothing_and_a_person_still_does(name):
    device, played = DEVICES[name], placed(14, (0.3, LONG), (7.5, LONG))
    echo = echo_of(device.loudspeaker(played), 0.12)
    messages = hear(device.microphone(in_a_room(echo, placed(14, (11.0, QUESTION)))), played)
    assert (
        11.0 < times(messages, "duck", after=1.5)[0] <= times(messages, "yield_turn", "take_turn")[0] < 11.8
    )


@pytest.fixture(scope="module")
def two_replies():
    """The reference, and its echo. The second reply is from 7.5 s."""
    played = placed(16, (0.3, LONG), (7.5, LONG))
    return played, echo_of(played, 0.05)


@pytest.mark.parametrize("onset_s", [9.0, 10.0, 11.0])
def test_an_interruption_10_db_under_the_echo_is_caught(two_replies, onset_s):
    played, echo = two_replies
    soft = QUESTION * (echo[8 * RATE : 13 * RATE].std() / QUESTION.std() / 10**0.5)
    messages = hear(in_a_room(echo, placed(16, (onset_s, soft))), played)
    assert 0 < times(messages, "yield_turn")[0] - onset_s < 1.2


@pytest.mark.parametrize("onset_s", [10.0, 11.0])
def test_the_hiss_that_begins_a_word_comes_through_the_agents_vowels(two_replies, onset_s):
    played, echo = two_replies
    ess = np.diff(hiss(2404, -48, seed=2), 4)
    word = np.concatenate([ess, OKAY])
    cleaned, _ = through_the_stage(in_a_room(echo, placed(16, (onset_s, word))), played)
    assert share_kept(cleaned, ess, onset_s) > 0.5
    assert share_kept(cleaned, word, onset_s) > 0.9


@pytest.mark.parametrize("offset_s", [-0.6, -0.3, 0.0, 0.3])
def test_a_word_at_the_end_of_the_agents_speech_comes_through(offset_s):
    played, onset_s = placed(6, (0.3, LONG[-4 * RATE :])), 4.3 + offset_s
    cleaned, _ = through_the_stage(in_a_room(echo_of(played, 0.05), placed(6, (onset_s, OKAY))), played)
    assert share_kept(cleaned, OKAY, onset_s) > 0.85
