"""The recent past of the microphone and the reference."""

import numpy as np

from vap_edge.audio.samples import Samples


class History:
    """The last `length` samples of some rows, always contiguous.

    Adding is one copy, but for a move each time that the `spare` room is used up.
    """

    def __init__(self, rows: int, length: int, spare: int | None = None) -> None:
        self._length = length
        self._data = np.zeros((rows, length + (spare or 2 * length)), np.float32)
        self._end = length

    def add(self, block: Samples) -> None:
        """Take [rows, n], where n is at most `length` and `spare`."""
        count = block.shape[1]
        if self._end + count > self._data.shape[1]:
            self._data[:, : self._length] = self.last(self._length)
            self._end = self._length
        self._data[:, self._end : self._end + count] = block
        self._end += count

    def last(self, count: int, ago: int = 0) -> Samples:
        """A view of [rows, count] that ended `ago` samples before the present."""
        return self._data[:, self._end - ago - count : self._end - ago]

    def clear(self) -> None:
        self.last(self._length).fill(0)
