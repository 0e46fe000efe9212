import numpy as np
import pytest

from tests.support.speech import hiss, one_turn
from vap_edge.service.microphone import MicrophoneWatch


def hum(count, rate, mains_hz):
    phase = 2 * np.pi * mains_hz * np.arange(count) / rate
    return 0.02 * np.sin(phase) + 0.01 * np.sin(3 * phase) + hiss(count, -75)


SOUNDS = {
    "zeros": (lambda n, rate: np.zeros(n), "microphone_silent"),
    "DC": (lambda n, rate: 0.1 + np.arange(n) % 2 / 32768, "microphone_dc"),
    "50 Hz": (lambda n, rate: hum(n, rate, 50.05), "microphone_hum"),
    "60 Hz": (lambda n, rate: 0.1 + hum(n, rate, 59.9), "microphone_hum"),
    "a quiet room": (lambda n, rate: hiss(n, -85), None),
    "a quiet room with an offset": (lambda n, rate: 0.05 + hiss(n, -70), None),
    "a room that hums": (lambda n, rate: hum(n, rate, 50) + hiss(n, -45), None),
    "a noise gate": (lambda n, rate: np.resize(one_turn(rate), n), None),
}


@pytest.mark.parametrize("rate", [8_000, 44_100])
@pytest.mark.parametrize("name", SOUNDS)
def test_only_a_dead_microphone_is_named_and_a_word_clears_it(name, rate):
    make, code = SOUNDS[name]
    watch = MicrophoneWatch(rate, 0, dead_after_s=5)
    *early, last = np.array_split(make(5 * rate, rate)[:, None], 37)
    for block in early:
        watch.hear(block)
        assert watch.problem is None
    watch.hear(last)
    assert (watch.problem and watch.problem.code) == code
    watch.hear(one_turn(rate)[:rate, None])
    assert watch.problem is None


def after(*parts):
    """The problem after these sounds and seconds of zeros, and then after a long stretch of zeros."""
    watch = MicrophoneWatch(16_000, 0, dead_after_s=8)
    for part in (*parts, 12):
        watch.hear((np.zeros(round(part * 16_000)) if np.isscalar(part) else part)[:, None])
    return watch.problem and watch.problem.code


WORD, ROOM = np.trim_zeros(one_turn())[:8000], hiss(32_000, -60)


@pytest.mark.parametrize("parts", [(WORD, 0.3, WORD), (1, WORD, 4, WORD, 5, WORD)], ids=["words", "turns"])
def test_the_zeros_of_a_gate_that_has_shown_itself_are_an_empty_room(parts):
    assert after(*parts) is None


@pytest.mark.parametrize(
    "parts",
    [(1, ROOM, WORD), (ROOM, 0.06, ROOM), (ROOM, 5, ROOM), (WORD, 0.3, np.tile(ROOM, 62))],
    ids=["zeros at the start", "a dropout", "muted once", "the gate was turned off"],
)
def test_zeros_from_a_microphone_with_no_gate_are_still_a_fault(parts):
    assert after(*parts) == "microphone_silent"


def test_a_gate_does_not_excuse_hum():
    watch = MicrophoneWatch(16_000, 0, dead_after_s=2)
    watch.hear(np.r_[WORD, np.zeros(8000), WORD, hum(64_000, 16_000, 50)][:, None])
    assert watch.problem.code == "microphone_hum"
