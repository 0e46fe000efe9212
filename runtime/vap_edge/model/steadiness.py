"""Telling steady noise from anything that happens in it, for a small share of a model's cost."""

import numpy as np
from numpy.typing import NDArray

FRAME_SAMPLES = 80
# In steps of 100 Hz at 16 kHz. A voice that a model can hear stands well over the noise in one of these.
_BAND_EDGES = (3, 8, 14, 24, 40, 72)
# A band of Gaussian noise strays this far from its mean about once in ten minutes.
_RISE, _FALL = 2.7, 0.08
_MEMORY_BLOCKS = 50
_FLOOR = 1e-7  # under the noise of 16-bit audio


def _cosines() -> NDArray[np.float32]:
    """[steps, samples] of tapered cosines, which ignore an offset and most of a rumble."""
    phase = np.pi * (np.arange(FRAME_SAMPLES)[:, None] + 0.5) / FRAME_SAMPLES
    taper = np.sin(phase)
    cosines = taper * np.cos(phase * np.arange(_BAND_EDGES[0], _BAND_EDGES[-1]))
    return np.ascontiguousarray((cosines - taper * cosines.sum(0) / taper.sum()).T, np.float32)


_COSINES = _cosines()


class Steadiness:
    """Follows the power in a few bands of one channel, whose blocks are whole frames.

    It uses nothing of NumPy but `dot`, since with cold caches each kind of call costs more than its sums.
    """

    def __init__(self, block_samples: int) -> None:
        self._spectrum = np.zeros((len(_COSINES), block_samples // FRAME_SAMPLES), np.float32)
        cuts = np.subtract(_BAND_EDGES[1:-1], _BAND_EDGES[0])
        self._bands = [band.ravel() for band in np.split(self._spectrum, cuts)]
        self._zeros = bytes(4 * block_samples)
        self.reset()

    def reset(self) -> None:
        self._blocks = 0
        self._means: list[float] = []

    def hear(self, block: NDArray[np.float32]) -> int:
        """How many blocks in a row have been alike, this one included."""
        if block.tobytes() == self._zeros:
            powers = [0.0] * len(self._bands)
        else:
            _COSINES.dot(block.reshape(-1, FRAME_SAMPLES).T, self._spectrum)
            powers = [float(band.dot(band)) for band in self._bands]
        self._blocks += 1
        weight = 1 / min(self._blocks, _MEMORY_BLOCKS)
        means = self._means
        for index, mean in enumerate(means):
            power = powers[index]
            if power > _RISE * mean + _FLOOR or power + _FLOOR < _FALL * mean:
                break
            means[index] += weight * (power - mean)
        else:
            if means:
                return self._blocks
        self._blocks, self._means = 1, powers
        return 1
