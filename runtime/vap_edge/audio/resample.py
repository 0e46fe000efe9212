"""Changing the sample rate with libsamplerate, whose medium sinc filter delays speech by about 3 ms."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import samplerate

from vap_edge.audio.samples import Samples

# Half the filter's length, in samples at the lower of the two rates, rounded up to leave some slack.
_HALF_FILTER = 50


def converter(channels: int) -> Any:
    """Its `process(samples, ratio)` carries on from the last call, and the ratio may change."""
    return samplerate.Resampler("sinc_medium", channels)


def resample_blocks(blocks: Iterable[Samples], channels: int, ratio: float) -> Iterator[Samples]:
    """Resample a recording ([n, channels] blocks) without shifting it in time."""
    resampler = converter(channels)
    owed = 0.0
    for block in blocks:
        converted = resampler.process(block, ratio)
        owed += len(block) * ratio - len(converted)
        yield converted
    flush = np.zeros((math.ceil(2 * _HALF_FILTER / min(ratio, 1.0)), channels), np.float32)
    yield resampler.process(flush, ratio)[: max(round(owed), 0)]


class LiveResampler:
    """One channel, converted causally: each block in gives a whole block out, at the price of the delay.

    Digital silence stays exact, and costs nothing.
    """

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._ratio = to_rate / from_rate
        self._converter = converter(1)
        self._lead_in = np.zeros(math.ceil(_HALF_FILTER / min(self._ratio, 1.0)), np.float32)
        self._memory_samples = 2 * len(self._lead_in)
        self.reset()

    def reset(self) -> None:
        self._silent_samples = self._memory_samples
        self._surplus = self._lead_in[:0]

    def convert(self, samples: Samples, out: Samples) -> None:
        """Fill `out` ([m]) from `samples` ([n]), which span the same time to within a sample."""
        resting = self._silent_samples >= self._memory_samples
        self._silent_samples = 0 if samples.any() else self._silent_samples + len(samples)
        if resting:
            if self._silent_samples:
                out[:] = 0
                return
            # The filter looks ahead, so zeros go first to keep its output level with its input.
            self._converter.reset()
            self._surplus = self._converter.process(self._lead_in, self._ratio)
        ready = np.concatenate((self._surplus, self._converter.process(samples, self._ratio)))
        out[:] = ready[: len(out)]
        self._surplus = ready[len(out) :]
