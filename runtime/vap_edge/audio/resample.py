"""Changing the sample rate with a sinc filter, which delays speech by about 3 ms."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import samplerate

from vap_edge.audio.samples import Samples

# Half the filter's length, in samples at the lower of the two rates, rounded up to leave some slack.
_HALF_FILTER = 50
# Like libsamplerate's medium filter: flat to 7 kHz at 16 kHz, and 100 dB down where aliases would begin.
_CUTOFF, _KAISER_BETA = 0.93, 10.0
_DECIMATED_BLOCK = 4000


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


def decimate_blocks(blocks: Iterable[Samples], channels: int, factor: int) -> Iterator[Samples]:
    """`resample_blocks` for a rate that is a whole number of times lower, and several times as fast."""
    length, delay = factor * _DECIMATED_BLOCK, _HALF_FILTER
    filters = [BlockResampler(length, _DECIMATED_BLOCK) for _ in range(channels)]
    held, owed = np.zeros((0, channels), np.float32), 0
    flush = np.zeros((length + factor * _HALF_FILTER, channels), np.float32)
    for block in itertools.chain(blocks, [flush]):
        owed += 0 if block is flush else len(block)
        held = np.concatenate((held, block))
        while len(held) >= length:
            out = np.empty((_DECIMATED_BLOCK, channels), np.float32)
            for channel, each in enumerate(filters):
                each.convert(held[:length, channel], out[:, channel])
            out, held, delay = out[delay:][: owed // factor], held[length:], 0
            owed -= factor * len(out)
            yield out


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


class BlockResampler:
    """A `LiveResampler` for blocks that are a whole number of samples at both rates, as the usual ones are.

    Then every block needs the same weights, which libsamplerate would work out again for each sample.
    """

    def __init__(self, from_samples: int, to_samples: int) -> None:
        scale = min(to_samples / from_samples, 1.0)
        half = math.ceil(_HALF_FILTER / scale)
        phases = to_samples // math.gcd(from_samples, to_samples)
        starts, remainders = np.divmod(np.arange(to_samples) * from_samples, to_samples)
        offsets = np.arange(-half, half + 1) - remainders[:phases, None] / to_samples
        taper = np.i0(_KAISER_BETA * np.sqrt(1 - (offsets / (half + 1)) ** 2))
        weights = taper * np.sinc(_CUTOFF * scale * offsets)
        self._weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        self._memory = 2 * half
        self._buffer = np.zeros(self._memory + from_samples, np.float32)
        self._windows = np.lib.stride_tricks.sliding_window_view(self._buffer, 2 * half + 1)
        # Evenly spaced windows need no copying.
        self._chosen = slice(None, None, from_samples // to_samples) if phases == 1 else starts

    def reset(self) -> None:
        self._buffer[:] = 0

    def convert(self, samples: Samples, out: Samples) -> None:
        self._buffer[: self._memory] = self._buffer[-self._memory :]
        self._buffer[self._memory :] = samples
        if not self._buffer.any():
            out[:] = 0
            return
        windows = self._windows[self._chosen].reshape(-1, *self._weights.shape)
        # Not a matrix product, for which BLAS would start threads.
        out[:] = np.einsum("tpk,pk->tp", windows, self._weights).ravel()
