"""Blocks that a resting model has yet to hear."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray


class Backlog:
    """A queue of at most `length` blocks. Once it is full, each new one replaces the oldest.

    Zeros at a block's end are not stored, so a silent agent takes no memory.
    """

    def __init__(self, length: int, shape: tuple[int, ...]) -> None:
        self._blocks: deque[bytes] = deque(maxlen=length)
        self._shape, self._bytes = shape, 4 * math.prod(shape)

    def __len__(self) -> int:
        return len(self._blocks)

    @property
    def full(self) -> bool:
        return len(self._blocks) == self._blocks.maxlen

    def add(self, block: NDArray[np.float32]) -> None:
        self._blocks.append(block.tobytes().rstrip(b"\0"))

    def take(self) -> NDArray[np.float32]:
        """The oldest."""
        return np.ndarray(self._shape, np.float32, self._blocks.popleft().ljust(self._bytes, b"\0"))

    def clear(self) -> None:
        self._blocks.clear()
