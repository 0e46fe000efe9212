"""Whether speech is much too slow or too fast, as it is when its sample rate is declared wrongly."""

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.resample import resample_blocks
from vap_edge.audio.samples import Samples
from vap_edge.config import Config
from vap_edge.messages import Frame
from vap_edge.pipeline import Pipeline

_RATE = 16_000
_USUAL_RATES = (48_000, 16_000, 8_000, 44_100, 32_000, 24_000, 96_000)
_MAX_S = 20
_PITCH_WINDOW = _RATE * 80 // 1000
_ORDINARY_HZ, _POSSIBLE_HZ, _TOO_LOW_HZ = (92, 320), (80, 320), 55
_LOUD_SHARE = 1 / 30  # of the loudest moments' power
_SURE, _CLEAR_SHARE = 0.8, 0.85
_GAIN, _ODD_PITCH_GAIN = 0.35, 0.2
_FACTORS = 1.8, 6


def _as_if(samples: Samples, sample_rate: int) -> Samples:
    """At `_RATE`, had they been recorded at `sample_rate`."""
    pieces = resample_blocks([samples[: _MAX_S * sample_rate, None]], 1, _RATE / sample_rate)
    return np.concatenate(list(pieces))[:, 0]


def _loud(windows: Samples) -> NDArray[np.bool_]:
    powers = windows.var(axis=1)
    return powers > _LOUD_SHARE * np.percentile(powers, 98)


def _pitch_hz(samples: Samples) -> float:
    """The median over its loud and periodic moments, or 0 with too few."""
    windows = samples[: len(samples) // _PITCH_WINDOW * _PITCH_WINDOW].reshape(-1, _PITCH_WINDOW)
    windows = (windows - windows.mean(axis=1, keepdims=True))[_loud(windows)]
    likeness = np.fft.irfft(np.abs(np.fft.rfft(windows, 2 * _PITCH_WINDOW)) ** 2)[:, : _PITCH_WINDOW // 2]
    periodic = likeness * (np.cumsum(likeness < 0, axis=1) > 0)  # past the peak around no delay
    periods = periodic.argmax(axis=1)[periodic.max(axis=1) > likeness[:, 0] / 2]
    return _RATE / float(np.median(periods)) if len(periods) >= 3 else 0.0


def _speech_share(samples: Samples, listener: Pipeline) -> float:
    """How much of its loud sound is surely speech."""
    listener.reset()
    voice = np.array([message.vad[0] for message in listener.push(samples) if isinstance(message, Frame)])
    hop = round(listener.hop_s * _RATE)
    loud = _loud(samples[: len(voice) * hop].reshape(-1, hop))
    return float((voice[loud] > _SURE).sum() / max(loud.sum(), 1))


def _needed_gain(pitch_hz: float) -> float:
    """How much more like speech another rate must make it. An odd pitch is evidence of its own."""
    if 0 < pitch_hz < _TOO_LOW_HZ:
        return -1.0
    return _GAIN if _ORDINARY_HZ[0] <= pitch_hz <= _ORDINARY_HZ[1] else _ODD_PITCH_GAIN


def likely_rate(samples: Samples, declared_rate: int) -> int | None:
    """Another rate, at which the sound is plainly speech of a possible pitch, if it is not as declared."""
    declared = _as_if(samples, declared_rate)
    with Pipeline(sample_rate=_RATE, config=Config()) as listener:
        needed = max(_speech_share(declared, listener) + _needed_gain(_pitch_hz(declared)), _CLEAR_SHARE)
        for rate in _USUAL_RATES if needed <= 1 else ():
            factor = max(rate / declared_rate, declared_rate / rate)
            if _FACTORS[0] <= factor <= _FACTORS[1] and len(samples) >= rate / 2:
                other = _as_if(samples, rate)
                possible = _POSSIBLE_HZ[0] <= _pitch_hz(other) <= _POSSIBLE_HZ[1]
                if possible and _speech_share(other, listener) >= needed:
                    return rate
    return None
