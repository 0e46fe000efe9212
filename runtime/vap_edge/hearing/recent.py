"""The user's recent audio, less the echo, for a speech recogniser."""

import math

import numpy as np

from vap_edge.audio.samples import INT16_STEP, Samples
from vap_edge.errors import InputError
from vap_edge.messages import UserAudio

_STAGED_BLOCKS = 8  # with cold caches, converting this many costs little more than converting one


class RecentAudio:
    """A ring of int16, addressed by stream time. `microphones` are their rows of the model's block."""

    def __init__(self, microphones: Samples, sample_rate: int, length_s: float) -> None:
        self._microphones, self._rate, self._length_s = microphones, sample_rate, length_s
        self._block_samples = microphones.shape[1]
        self._stage = np.zeros(_STAGED_BLOCKS * self._block_samples, np.float32)
        # With room for the block in progress, so that all of `length_s` before any moment is there.
        self._ring = np.zeros(math.ceil(length_s * sample_rate) + self._block_samples, "<i2")
        self.restart()

    def restart(self) -> None:
        self._first = self._end = 0  # the stream's samples that are held. Before them is silence
        self._staged = 0  # how many of the last of those have yet to go into the ring

    def forget(self) -> None:
        self._first = self._end

    def add(self, t: float, silent: bool) -> None:
        """Keep the block that ends at `t`. Any audio that was lost before it is kept as silence."""
        microphones, count = self._microphones, self._block_samples
        start = round(t * self._rate) - count
        if start != self._end or self._staged == len(self._stage):
            self._store()
        if start > self._end:
            self._write(self._end, np.zeros(min(start - self._end, len(self._ring)), np.float32))
        mixed = microphones[0] if len(microphones) == 1 else microphones.sum(axis=0)
        self._stage[self._staged : self._staged + count] = 0.0 if silent else mixed
        self._staged += count
        self._end = start + count

    def _store(self) -> None:
        staged = self._stage[: self._staged][-len(self._ring) :]
        self._write(self._end - len(staged), np.rint((staged * 32768).clip(-32768, 32767)))
        self._staged = 0

    def _write(self, start: int, samples: Samples) -> None:
        at = start % len(self._ring)
        fitting = min(len(samples), len(self._ring) - at)
        self._ring[at : at + fitting] = samples[:fitting]
        if fitting < len(samples):
            self._ring[: len(samples) - fitting] = samples[fitting:]

    def _read(self, first: int, last: int) -> bytes:
        self._store()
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
        pcm = self._read(self._end - self._block_samples, self._end)
        return UserAudio(t=round(self._end / self._rate, 6), sample_rate=self._rate, pcm=pcm)
