"""What counts as audio: the rates and sample values that the runtime accepts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import InputError

Samples = NDArray[np.float32]
Spectrum = NDArray[np.complexfloating[Any, Any]]

MIN_RATE = 8_000
MAX_RATE = 384_000
MAX_CHANNELS = 64
# Float audio may overshoot full scale, but 24 dB over it means integers that were never scaled.
MAX_MAGNITUDE = 16.0
INT16_STEP = np.float32(1 / 32768)


def check_rate(sample_rate: int) -> int:
    if not isinstance(sample_rate, int | np.integer) or not MIN_RATE <= sample_rate <= MAX_RATE:
        raise InputError(
            f"the sample rate is {sample_rate!r}: give a whole number of Hz from {MIN_RATE} to {MAX_RATE}"
        )
    return int(sample_rate)


def check_values(samples: NDArray[Any]) -> None:
    """Refuse NaN, infinity and unscaled integers, any of which would poison a model's state."""
    # The energy bounds the peak, and takes a quarter of the time to find.
    if np.vdot(samples, samples) <= MAX_MAGNITUDE**2:
        return
    peak = np.abs(samples).max()
    if not np.isfinite(peak):
        raise InputError("the audio holds NaN or infinite samples: repair whatever produced it")
    if peak > MAX_MAGNITUDE:
        raise InputError(f"the audio has a sample of size {peak:g}: scale float samples to between -1 and 1")


def decibels(power: float) -> float:
    """A mean square in dBFS, with digital silence at -120."""
    return round(10 * math.log10(max(power, 1e-12)), 1)


def as_float(samples: NDArray[Any], channels: int) -> Samples:
    """Check a caller's block ([n] or [n, channels]) and return it as [n, channels] float32."""
    if not isinstance(samples, np.ndarray):
        raise InputError(
            f"the samples are a {type(samples).__name__}: give a NumPy array "
            "(for raw PCM, numpy.frombuffer(data, numpy.int16))"
        )
    if samples.ndim == 1 and channels == 1:
        samples = samples[:, None]
    elif samples.ndim != 2 or samples.shape[1] != channels:
        raise InputError(
            f"the samples have shape {samples.shape} and the pipeline has channels={channels}: "
            f"give [n, {channels}], or change `channels`"
        )
    if samples.dtype == np.float32:
        check_values(samples)
        return samples
    if samples.dtype == np.int16:
        return samples * INT16_STEP
    if samples.dtype == np.float64:
        check_values(samples)
        return samples.astype(np.float32)
    raise InputError(f"the samples are {samples.dtype}: give float32 between -1 and 1, or int16")
