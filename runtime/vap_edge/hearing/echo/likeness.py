"""Whether a peak in the correlation is an echo. Two voices at one pitch make peaks too."""

import math
from typing import NamedTuple

import numpy as np

from vap_edge.audio.samples import Samples

_TAPER = np.hanning(512).astype(np.float32)
_HOP = 128
# From 94 Hz to 3.6 kHz, in bands of 250 Hz. The lower bands hold a voice's clearest partials.
_BINS, _BAND, _VOICED_BANDS = slice(6, 230), 16, 8
# A logistic fit to simulated echoes, other voices and noise.
_PER_SHARPNESS, _PER_HOLE_DB, _PER_PATTERN, _PER_LOG_FRAMES, _BIAS = 0.63, 0.19, 8.25, 0.63, -3.78
_MOST_SHARPNESS = 12.0


class Likeness(NamedTuple):
    log_odds: float
    """That the one is the other's echo."""
    coupling: float
    """The echo's power over the reference's."""
    agent_power: float


def _quantile(values: Samples, share: float) -> float:
    """NumPy's own takes ten times as long, and imports much when it is first called."""
    return float(np.sort(values, axis=None)[int(share * values.size)])


def _correlation(pair: Samples) -> float:
    first, second = pair - pair.mean(axis=1, keepdims=True)
    return float(first.dot(second)) / (math.sqrt(first.dot(first) * second.dot(second)) + 1e-12)


def compare(user: Samples, agent: Samples, sharpness: float) -> Likeness:
    """Take both at about 8 kHz, lined up by a peak that stands `sharpness` deviations over its neighbours."""
    frames = np.lib.stride_tricks.sliding_window_view(np.stack([user, agent]), len(_TAPER), axis=1)
    spectra = np.abs(np.fft.rfft(frames[:, ::_HOP] * _TAPER)[..., _BINS]) ** 2
    spectra = spectra * (2 / len(_TAPER) / _TAPER.dot(_TAPER)) + 1e-20
    powers = spectra.sum(axis=2)
    loud = powers[1] > powers[1].max() / 30
    powers, count = powers[:, loud], int(loud.sum())
    # A small loudspeaker loses whole bands, so each band is measured against its own mean.
    bands = spectra[:, loud].reshape(2, count, -1, _BAND)
    means = bands.mean(axis=(1, 3), keepdims=True)
    even = bands / means
    # An echo repeats every strong partial of the agent, and another voice leaves holes where they should be.
    coloured = even[1] * means[0]
    strong = coloured >= _quantile(coloured, 0.85)
    hole_db = 10 * math.log10(_quantile(even[0][strong] / even[1][strong], 0.1))
    pattern = _correlation(np.sqrt(even[:, :, :_VOICED_BANDS]).reshape(2, -1))
    log_odds = (
        _PER_SHARPNESS * min(sharpness, _MOST_SHARPNESS)
        + _PER_HOLE_DB * hole_db
        + _PER_PATTERN * pattern
        + _PER_LOG_FRAMES * math.log(count)
        + _BIAS
    )
    # A user who talks at the same time can only raise the ratio, so the lower ones are the echo's.
    return Likeness(log_odds, _quantile(powers[0] / powers[1], 0.3), float(powers[1].mean()))
