"""Blocks that a resting model has yet to hear."""

import numpy as np
from numpy.typing import NDArray


class Backlog:
    """A queue of at most `length` blocks. Once it is full, each new one replaces the oldest."""

    def __init__(self, length: int, shape: tuple[int, ...]) -> None:
        self._blocks = np.zeros((length, *shape), np.float32)
        self._length = length
        self._end = self.count = 0

    @property
    def full(self) -> bool:
        return self.count == self._length

    def add(self, block: NDArray[np.float32]) -> None:
        self._blocks[self._end] = block
        self._end = (self._end + 1) % self._length
        self.count = min(self.count + 1, self._length)

    def take(self) -> NDArray[np.float32]:
        """The oldest, which is valid until the next `add`."""
        self.count -= 1
        return self._blocks[self._end - self.count - 1]

    def clear(self) -> None:
        self.count = 0
