"""Noticing a microphone that gives audio, but no sound."""

import numpy as np

from vap_edge.audio.samples import INT16_STEP, Samples
from vap_edge.sources.ring import Problem

_MAINS_HZ = (50, 60)
_HARMONICS = 40
_HUM_SHARE = 0.98
# A gate closes for this long between words and sentences. A mute switch or a dropout might too, but rarely.
_WORD_GAP_S, _SENTENCE_GAP_S = (0.1, 2.0), (0.04, 10.0)
_UNGATED_S = 120
_PARTS_A_SECOND = 50
_ADVICE = {
    "microphone_silent": ("zeros", "check that it is not muted, and that the config has its channel right"),
    "microphone_dc": ("a constant level (DC)", "check its cable and its power"),
    "microphone_hum": ("mains hum", "check its cable and its ground"),
}


def _is_hum(second: Samples) -> bool:
    # About 8 kHz is plenty. Noise that folds down is still noise, and hum has nothing so high.
    stride = max(step for step in range(1, len(second) // 8000 + 1) if len(second) % step == 0)
    spectrum = np.fft.rfft(second[::stride] - second.mean())
    # A Hann window, applied to the spectrum. Its bins are 1 Hz apart, and `power[0]` is at 1 Hz.
    power = np.abs(2 * spectrum[1:-1] - spectrum[:-2] - spectrum[2:]) ** 2
    for mains_hz in _MAINS_HZ:
        harmonics = power[mains_hz - 4 :][: _HARMONICS * mains_hz].reshape(_HARMONICS, mains_hz)
        if harmonics[:, :7].sum() > _HUM_SHARE * power.sum():
            return True
    return False


def _symptom(second: Samples) -> str | None:
    low, high = second.min(), second.max()
    if low == high == 0:
        return "microphone_silent"
    if high - low <= 8 * INT16_STEP and high - low < min(abs(low), abs(high)):
        return "microphone_dc"
    return "microphone_hum" if _is_hum(second) else None


class _Gate:
    """Whether a microphone has shown a noise gate, by giving zeros between its sounds."""

    def __init__(self) -> None:
        self._proof = self._zero_parts = self._sound_parts = 0

    @property
    def shown(self) -> bool:
        return self._proof >= 2

    def hear(self, second: Samples) -> None:
        parts = second[: len(second) // _PARTS_A_SECOND * _PARTS_A_SECOND].reshape(_PARTS_A_SECOND, -1)
        for sound in np.count_nonzero(parts, axis=1).tolist():
            if not sound:
                self._zero_parts += 1
                continue
            if self._zero_parts:
                gap_s = self._zero_parts / _PARTS_A_SECOND if self._sound_parts else 0
                self._proof += sum(low <= gap_s <= high for low, high in (_WORD_GAP_S, _SENTENCE_GAP_S))
                self._zero_parts = self._sound_parts = 0
            self._sound_parts += 1
        if self._sound_parts > _UNGATED_S * _PARTS_A_SECOND:
            self._proof = 0


class MicrophoneWatch:
    """Judges each second. Any sound starts the count again, and a noise gate's zeros are an empty room."""

    def __init__(self, sample_rate: int, channel: int, dead_after_s: float) -> None:
        self._channel = channel
        self._dead_after_s = dead_after_s
        self._second = np.zeros(sample_rate, np.float32)
        self._filled = self._dead_s = 0
        self._gate = _Gate()
        self.problem: Problem | None = None

    def hear(self, samples: Samples) -> None:
        """Take [n, channels]."""
        unheard = samples[:, self._channel]
        while len(unheard):
            count = min(len(unheard), len(self._second) - self._filled)
            self._second[self._filled : self._filled + count] = unheard[:count]
            self._filled, unheard = (self._filled + count) % len(self._second), unheard[count:]
            if not self._filled:
                self._gate.hear(self._second)
                code = _symptom(self._second)
                self._judge(None if code == "microphone_silent" and self._gate.shown else code)

    def _judge(self, code: str | None) -> None:
        self._dead_s = self._dead_s + 1 if code else 0
        if code is None:
            self.problem = None
        elif self._dead_s >= self._dead_after_s and self.problem is None:
            sound, remedy = _ADVICE[code]
            self.problem = Problem(
                code, f"the microphone has given only {sound} for {self._dead_s} s: {remedy}"
            )


class GroupWatch:
    """A watch on each participant's microphone. `problem` is that of the first to have one."""

    def __init__(self, sample_rate: int, microphones: dict[str, int], dead_after_s: float) -> None:
        self._watches = {
            name: MicrophoneWatch(sample_rate, channel, dead_after_s) for name, channel in microphones.items()
        }

    def hear(self, samples: Samples) -> None:
        for watch in self._watches.values():
            watch.hear(samples)

    @property
    def problem(self) -> Problem | None:
        for name, watch in self._watches.items():
            if watch.problem:
                return Problem(watch.problem.code, f"{name}: {watch.problem.detail}")
        return None
