"""The user's audio as the service has sent it, and where some of it is missing."""

import math
from collections import deque

from vap_edge.messages import UserAudio

KEPT_S = 60
# Less than this can't hide a word.
_HARMLESS_LOSS_S = 0.06


class KeptAudio:
    """Its size is bounded, and it is addressed by stream time."""

    def __init__(self) -> None:
        self._blocks: deque[UserAudio] = deque()
        self._unbroken_from = math.inf
        self.sample_rate = 0
        self.end = -math.inf

    def add(self, block: UserAudio) -> None:
        start = block.t - len(block.pcm) / 2 / block.sample_rate
        if start - self.end > _HARMLESS_LOSS_S:
            self._unbroken_from = start
        self._blocks.append(block)
        self.sample_rate, self.end = block.sample_rate, block.t
        while self._blocks[0].t <= block.t - KEPT_S:
            self._unbroken_from = max(self._unbroken_from, self._blocks.popleft().t)

    def between(self, start: float, end: float) -> bytes:
        """The blocks that have come, and that end in that time."""
        return b"".join(block.pcm for block in self._blocks if start < block.t <= end)

    def lose(self, t: float) -> None:
        """An unknown amount is missing here."""
        self._unbroken_from = t + _HARMLESS_LOSS_S

    def has_all_since(self, start: float) -> bool:
        return self._unbroken_from - start <= _HARMLESS_LOSS_S
