"""Cutting a stream that arrives in pieces of any size into the model's blocks."""

from collections.abc import Sequence

import numpy as np

from vap_edge.audio.resample import BlockResampler, LiveResampler
from vap_edge.audio.samples import Samples


class BlockFeeder:
    """Fills `block` (a row for each of `channels`, at `model_rate`) from a stream at `sample_rate`.

    Where each block ends depends only on the stream's length, and the resampler sees only whole blocks,
    so the size of the pieces changes nothing. An absent agent's row is never touched.
    """

    def __init__(
        self, block: Samples, model_rate: int, sample_rate: int, channels: Sequence[int | None]
    ) -> None:
        self._model_rate = model_rate
        self._scaled_block = block.shape[1] * sample_rate
        self._copies: list[tuple[int, Samples]] = []
        self._conversions: list[tuple[BlockResampler | LiveResampler, Samples, Samples]] = []
        for channel, row in zip(channels, block, strict=True):
            if channel is None:
                continue
            staging = row
            if sample_rate != model_rate:
                staging = np.zeros(self._end_of(1), np.float32)
                whole = self._scaled_block % model_rate == 0
                resampler = (
                    BlockResampler(len(staging), len(row))
                    if whole
                    else LiveResampler(sample_rate, model_rate)
                )
                self._conversions.append((resampler, staging, row))
            self._copies.append((channel, staging))
        self.reset()

    def _end_of(self, blocks: int) -> int:
        return -(-blocks * self._scaled_block // self._model_rate)

    def reset(self) -> None:
        self.blocks = 0
        """How many have been completed."""
        self.missing = self._end_of(1)
        """How many more samples will complete the next."""
        self._filled = 0
        for resampler, _, _ in self._conversions:
            resampler.reset()

    def feed(self, samples: Samples, start: int, count: int) -> bool:
        """Take `count` samples (`missing` at most) from `start`. True when they complete `block`."""
        filled = self._filled + count
        for channel, staging in self._copies:
            staging[self._filled : filled] = samples[start : start + count, channel]
        self.missing -= count
        if self.missing:
            self._filled = filled
            return False
        for resampler, staging, row in self._conversions:
            resampler.convert(staging[:filled], row)
        self._filled = 0
        self.blocks += 1
        self.missing = self._end_of(self.blocks + 1) - self._end_of(self.blocks)
        return True
