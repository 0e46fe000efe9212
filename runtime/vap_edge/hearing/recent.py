"""The user's recent audio, less the echo, for a speech recogniser."""

import math

import numpy as np

from vap_edge.audio.samples import INT16_STEP, Samples
from vap_edge.errors import InputError
from vap_edge.messages import UserAudio


class RecentAudio:
    """A ring of int16, addressed by stream time. `microphones` are their rows of the model's block."""

    def __init__(self, microphones: Samples, sample_rate: int, length_s: float) -> None:
        self._microphones, self._rate, self._length_s = microphones, sample_rate, length_s
        self._scaled = np.zeros(microphones.shape[1], np.float32)
        # With room for the block in progress, so that all of `length_s` before any moment is there.
        self._ring = np.zeros(math.ceil(length_s * sample_rate) + len(self._scaled), "<i2")
        self.restart()

    def restart(self) -> None:
        self._first = self._end = 0  # the stream's samples that the ring holds. Before them is silence

    def forget(self) -> None:
        self._first = self._end

    def add(self, t: float, silent: bool) -> None:
        """Keep the block that ends at `t`. Any audio that was lost before it is kept as silence."""
        scaled, microphones = self._scaled, self._microphones
        mixed = microphones[0] if len(microphones) == 1 else microphones.sum(axis=0)
        np.multiply(mixed, 0.0 if silent else 32768.0, out=scaled)
        np.rint(np.maximum(np.minimum(scaled, 32767, out=scaled), -32768, out=scaled), out=scaled)
        start = round(t * self._rate) - len(scaled)
        if start > self._end:
            self._write(self._end, np.zeros(min(start - self._end, len(self._ring)), np.float32))
        self._write(start, scaled)
        self._end = start + len(scaled)

    def _write(self, start: int, samples: Samples) -> None:
        at = start % len(self._ring)
        fitting = min(len(samples), len(self._ring) - at)
        self._ring[at : at + fitting] = samples[:fitting]
        if fitting < len(samples):
            self._ring[: len(samples) - fitting] = samples[fitting:]

    def _read(self, first: int, last: int) -> bytes:
        kept = min(max(first, self._first), last)
        return bytes(2 * (kept - first)) + self._ring.take(np.arange(kept, last), mode="wrap").tobytes()

    def between(self, start: float, end: float) -> Samples:
        """The part of that time which the stream has had, in whole blocks."""
        if not start <= end:
            raise InputError(f"start is {start} and end is {end}: give stream seconds, the earlier first")
        first, last = (round(min(max(t * self._rate, 0), self._end)) for t in (start, end))
        if first < self._end - len(self._ring):
            raise InputError(
                f"the audio at {start:g} s is more than {self._length_s:g} s old: "
                "ask for it sooner, or raise audio.history_s"
            )
        return np.frombuffer(self._read(first, last), "<i2") * INT16_STEP

    def last_block(self) -> UserAudio:
        pcm = self._read(self._end - len(self._scaled), self._end)
        return UserAudio(t=round(self._end / self._rate, 6), sample_rate=self._rate, pcm=pcm)
