"""Removing a DC offset, which some converters add. It would hide a quiet voice, and its level."""

from vap_edge.audio.samples import Samples

# Our models learnt to ignore an offset this small, so ordinary audio reaches them untouched.
_HARMLESS = 0.01
_SETTLING_S = 1.0


class Offset:
    """Works in place on `row`, one microphone's part of the block."""

    def __init__(self, row: Samples, block_s: float) -> None:
        self._row, self._step = row, min(block_s / _SETTLING_S, 1.0)
        self.reset()

    def reset(self) -> None:
        self._offset = 0.0

    def step(self) -> None:
        row = self._row
        if not self._offset and abs(row.item(-1)) < _HARMLESS:
            return
        error = float(row.sum()) / len(row) - self._offset
        if abs(error) > _HARMLESS and abs(error) > row.std():  # no voice is this lopsided
            self._offset += error
        elif self._offset:
            self._offset += self._step * error
        if abs(self._offset) < _HARMLESS / 2:
            self._offset = 0.0
        else:
            row -= self._offset
