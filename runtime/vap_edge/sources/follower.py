"""Keeping a second device's audio in step with the microphone, though each has its own clock."""

import numpy as np

from vap_edge.audio.resample import converter
from vap_edge.audio.samples import Samples

# Audio held in hand, so that the second device may be a period late without running dry.
SLACK_S = 0.03
_MAX_EXCESS_S = 0.15
_SETTLING_S = 2.0
# The correction is slow, since echo cancellation takes a wavering rate for a changing room.
_SMOOTHING_S, _RESPONSE_S = 4.0, 30.0
_MAX_DRIFT = 2e-3


class Follower:
    """Resamples one channel to the microphone's clock, at whatever ratio keeps the audio in hand steady."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._ratio = to_rate / from_rate
        self._rate = to_rate
        self._converter = converter(1)
        self._held = np.zeros(0, np.float32)
        self.drift = 0.0
        """How much faster the second device's clock runs: 1e-4 is 100 ppm."""
        self.restart()

    def restart(self) -> None:
        """After a break in either stream, take the latest audio of each to be simultaneous."""
        self._in_step = False
        self._elapsed_s = self._target_s = self._error_s = 0.0

    def follow(self, samples: Samples | None, count: int) -> Samples:
        """Take what the second device has captured ([m]), and give the `count` samples that are now due."""
        if samples is not None:
            speed = 1 + self.drift + self._error_s / _RESPONSE_S
            self._held = np.concatenate((self._held, self._converter.process(samples, self._ratio / speed)))
        if not count:
            self._held = self._held[-self._rate :]
            return self._held[:0]
        spare_s = (len(self._held) - count) / self._rate
        if not (self._in_step and 0 <= spare_s <= _MAX_EXCESS_S):
            self.restart()
            self._in_step = samples is not None
            wanted = count + round(SLACK_S * self._rate)
            self._held = np.pad(self._held[-wanted:], (max(wanted - len(self._held), 0), 0))
        else:
            self._steer(spare_s, count / self._rate)
        due, self._held = self._held[:count], self._held[count:]
        return due

    def _steer(self, spare_s: float, step_s: float) -> None:
        self._elapsed_s += step_s
        if self._elapsed_s <= _SETTLING_S:
            self._target_s += (spare_s - self._target_s) * step_s / self._elapsed_s
            return
        self._error_s += (spare_s - self._target_s - self._error_s) * step_s / _SMOOTHING_S
        drift = self.drift + self._error_s * step_s / (2 * _RESPONSE_S) ** 2
        self.drift = min(max(drift, -_MAX_DRIFT), _MAX_DRIFT)
