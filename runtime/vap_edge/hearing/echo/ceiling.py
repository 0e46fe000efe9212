"""How loud an echo could be, given how quiet the microphone has been after the agent's words."""

import math
from collections import deque

import numpy as np

from vap_edge.hearing.echo.search import MAX_DELAY_S

# An echo takes this long to fill a room.
_SWELL_S = 0.2
_MOST_COUPLING = 1e4


class EchoCeiling:
    """For each delay, the microphone's least power over the reference's. No echo that late is stronger."""

    def __init__(self, block_s: float) -> None:
        self._heard: deque[float] = deque(maxlen=math.ceil(_SWELL_S / block_s) + 1)
        self._played, self._couplings = np.zeros((2, math.ceil((MAX_DELAY_S + _SWELL_S) / block_s) + 1))
        self.restart()

    @property
    def coupling(self) -> float:
        """The most at any delay."""
        return float(self._couplings.max())

    def restart(self) -> None:
        self._couplings.fill(_MOST_COUPLING)
        self.lose_audio()

    def lose_audio(self) -> None:
        self._played.fill(1e-20)
        self._heard.clear()

    def hear(self, user_power: float, agent_power: float) -> None:
        self._played[1:] = self._played[:-1]
        self._played[0] = agent_power + 1e-20
        self._heard.append(user_power + 1e-12)
        np.minimum(self._couplings, max(self._heard) / self._played, out=self._couplings)
