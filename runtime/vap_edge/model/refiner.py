"""A heavy encoder of the user, such as Mimi, which runs seldom and on several blocks at once."""

import numpy as np
from numpy.typing import NDArray

from vap_edge.model.backends.onnx_runtime import ChannelEncoder
from vap_edge.model.backlog import Backlog

# With much less of the silence before a voice, Mimi is readier to hear an end than it was calibrated to be.
_LEAD_IN_BLOCKS = 14
_LEAST_PACE = 3


class Refiner:
    """Fills `features`. Where it has none of its own, those of the voice encoder are the `stand_in`."""

    def __init__(
        self, encoder: ChannelEncoder, features: NDArray[np.float32], stand_in: NDArray[np.float32]
    ) -> None:
        self._encoder, self._features, self._stand_in = encoder, features, stand_in
        self._pace = max(encoder.max_blocks, _LEAST_PACE)
        self._backlog = Backlog(_LEAD_IN_BLOCKS + self._pace, encoder.audio.shape)

    def reset(self) -> None:
        self._backlog.clear()

    def add(self, block: NDArray[np.float32], resting: bool) -> None:
        """While it is `resting`, it keeps only a lead-in for the next voice."""
        self._backlog.add(block)
        while resting and len(self._backlog) > _LEAD_IN_BLOCKS:
            self._backlog.take()

    def stand_in(self) -> None:
        self._features[...] = self._stand_in

    def keep_up(self) -> None:
        """Where its features are not needed yet, it runs only once it has a full load."""
        if len(self._backlog) >= self._pace:
            self._run()

    def refine(self) -> None:
        """After a rest it needs a few steps to catch up."""
        self._run()
        self._features[...] = self._stand_in if self._backlog else self._encoder.features

    def _run(self) -> None:
        backlog = self._backlog
        self._encoder.run_on([backlog.take() for _ in range(min(len(backlog), self._pace))])
