"""What the default model must cope with in a lobby. Echo and devices have tests of their own."""

import numpy as np
import pytest

from tests.support.speech import WORDS, events, hiss, one_turn, placed, said, types
from vap_edge import Pipeline
from vap_edge.audio.files import read_audio

RATE = 16_000
AGENT = placed(9, (0.2, said("agent", "turn")))
VERDICTS = ("take_turn", "duck", "resume", "yield_turn")


def verdicts(*channels, rate=RATE):
    with Pipeline(sample_rate=rate, channels=len(channels)) as pipeline:
        return [message for message in pipeline.push(np.stack(channels, axis=1)) if message.type in VERDICTS]


def babble(count, talkers=12):
    """Many voices at once, at different pitches, with a standard deviation of 1."""
    rng = np.random.default_rng(0)
    speech = np.concatenate([said("agent", "turn"), said("user", "interruption"), said("user", "pause")])
    places = rng.uniform(0, len(speech), (talkers, 1)) + rng.uniform(0.8, 1.25, (talkers, 1)) * np.arange(
        count
    )
    crowd = np.interp(places, np.arange(len(speech)), speech, period=len(speech)).sum(axis=0)
    return (crowd / crowd.std()).astype(np.float32)


@pytest.mark.parametrize("rate", [8_000, 44_100, 48_000])
def test_the_same_speech_at_any_rate_gives_the_same_turn(rate):
    (expected,), (found,) = (verdicts(one_turn(each), rate=each) for each in (RATE, rate))
    assert found.type == expected.type == "take_turn"
    assert round(abs(found.t - expected.t), 6) <= (1.2 if rate < RATE else 0.2)


def test_a_200_ms_yes_gives_exactly_one_take_turn():
    yes = said("user", "turn", index=1)[800:4000]
    assert types(verdicts(placed(6, (1.0, yes)) + hiss(6 * RATE))) == ["take_turn"]


@pytest.mark.parametrize("under_db", [0, 5, 15])
def test_a_turn_ends_though_babble_follows(under_db):
    speech = said("user", "turn")
    noise = babble(8 * RATE) * speech.std() * np.float32(10 ** (-under_db / 20))
    assert "take_turn" in types(verdicts(placed(10, (0.4, speech), (2.0, noise))))


@pytest.mark.parametrize("ringing_s", [0.3, 1.5])
def test_a_bang_does_not_stop_the_agent(ringing_s):
    count = round(ringing_s * RATE)
    bang = (hiss(count, -6) * 10 ** (-3 * np.arange(count) / count)).clip(-1, 1).astype(np.float32)
    assert set(types(verdicts(placed(9, (2.0, bang)) + hiss(len(AGENT)), AGENT))) <= {"duck", "resume"}


def test_a_300_ms_mm_hm_gives_resume():
    okay = said("user", "backchannel")[:4800]
    assert types(verdicts(placed(9, (2.0, okay)) + hiss(len(AGENT)), AGENT)) == ["duck", "resume"]


@pytest.mark.parametrize(
    ("word", "verdict"),
    [
        *((word, "yield_turn") for word in ("wait", "hold-on", "sorry")),
        ("yeah", "resume"),
        ("okay", "resume"),
    ],
)
def test_one_word_over_the_agent_is_judged_by_its_sound(word, verdict):
    spoken = read_audio(WORDS / word / "00.opus", RATE)[:, 0]
    assert types(verdicts(placed(9, (2.0, spoken)) + hiss(len(AGENT)), AGENT))[:2] == ["duck", verdict]


def test_a_probe_gives_the_same_events_after_long_noise_and_silence():
    """Ten minutes is many times the model's memory. `make soak` runs for hours."""
    probe = placed(20, (15, one_turn()))
    with Pipeline() as pipeline:
        first = events(pipeline.push(probe))
        for minute in range(10):
            pipeline.push(hiss(60 * RATE, -40, minute) * (minute % 2))
        pipeline.push(np.zeros(20 * RATE, np.float32))
        later = [event for event in events(pipeline.push(probe)) if event.type != "cancel" or event.t > 655.6]
    first = [event for event in first if event.type != "cancel" or event.t > 15.6]
    assert "take_turn" in types(first)
    assert [(event.type, round(event.t - 640, 2)) for event in later] == [
        (event.type, event.t) for event in first
    ]
