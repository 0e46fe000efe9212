"""The agent's audio as clients stream it: queued, then played at the pace of the microphone."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.resample import LiveResampler
from vap_edge.audio.samples import INT16_STEP, Samples
from vap_edge.errors import InputError
from vap_edge.ipc.limits import MAX_QUEUED_S


class _Run:
    """Audio at one rate, to be played without a break."""

    def __init__(self, sample_rate: int, model_rate: int) -> None:
        self.sample_rate = sample_rate
        self.pcm = bytearray()
        self._model_rate = model_rate
        self._resampler = None if sample_rate == model_rate else LiveResampler(sample_rate, model_rate)
        self._played = 0

    def _take(self, count: int) -> NDArray[np.int16]:
        data = self.pcm[: 2 * count].ljust(2 * count, b"\0")
        del self.pcm[: 2 * count]
        return np.frombuffer(data, "<i2")

    def play(self, out: Samples) -> None:
        start = math.ceil(self._played * self.sample_rate / self._model_rate)
        self._played += len(out)
        samples = (
            self._take(math.ceil(self._played * self.sample_rate / self._model_rate) - start) * INT16_STEP
        )
        if self._resampler:
            self._resampler.convert(samples, out)
        else:
            out[:] = samples


class Playback:
    """Fills `row`, the agent's part of the model's block. It is left at zero when nothing is queued."""

    def __init__(self, row: Samples, model_rate: int) -> None:
        self._row = row
        self._model_rate = model_rate
        self._runs: deque[_Run] = deque()

    @property
    def playing(self) -> bool:
        return bool(self._runs)

    def queue(self, pcm: bytes, sample_rate: int, into_block_s: float) -> None:
        """Play this after what is queued, or else from the present, which is `into_block_s` into a block."""
        if len(pcm) % 2:
            raise InputError("the pcm has an odd number of bytes: send whole 16-bit samples")
        queued_s = sum(len(run.pcm) / 2 / run.sample_rate for run in self._runs)
        if queued_s + len(pcm) / 2 / sample_rate > MAX_QUEUED_S or len(self._runs) > MAX_QUEUED_S:
            raise InputError(f"over {MAX_QUEUED_S} s of agent audio would be queued: send it as it is played")
        if not self._runs or self._runs[-1].sample_rate != sample_rate:
            self._runs.append(_Run(sample_rate, self._model_rate))
        run = self._runs[-1]
        if len(self._runs) == 1:
            run.pcm += bytes(max(2 * round(into_block_s * sample_rate) - len(run.pcm), 0))
        run.pcm += pcm

    def play(self) -> None:
        """Fill the row with the next block."""
        while self._runs and not self._runs[0].pcm:
            self._runs.popleft()
        if self._runs:
            self._runs[0].play(self._row)
        else:
            self._row.fill(0)

    def skip(self, seconds: float) -> None:
        """The loudspeaker played on while the microphone's audio was lost."""
        for run in self._runs:
            count = min(round(seconds * run.sample_rate), len(run.pcm) // 2)
            del run.pcm[: 2 * count]
            seconds = max(seconds - count / run.sample_rate, 0.0)

    def stop(self) -> None:
        if self._runs:
            self._runs.clear()
            self._row.fill(0)
