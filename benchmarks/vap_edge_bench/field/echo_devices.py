"""What real devices do to an echo. Each function takes and returns [n] samples at 16 kHz."""

import io
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import soundfile

from vap_edge.audio.resample import converter
from vap_edge.audio.samples import Samples

_RATE = 16_000
_STEP = 80


def _filtered(audio: Samples, low_hz: float, high_hz: float) -> Samples:
    """Second-order slopes, two below and one above."""
    size = 1 << len(audio).bit_length()
    frequency = 1j * np.fft.rfftfreq(size, 1 / _RATE)
    low, high = frequency / low_hz, frequency / high_hz
    response = (low**2 / (low**2 + 1.2 * low + 1)) ** 2 / (high**2 + 1.4 * high + 1)
    return np.fft.irfft(np.fft.rfft(audio, size) * response)[: len(audio)].astype(np.float32)


def _levelled(audio: Samples, knee_db: float, attack_s: float, release_s: float) -> Samples:
    """Whatever is over the knee is compressed three to one."""
    powers = np.square(audio[: len(audio) // _STEP * _STEP]).reshape(-1, _STEP).mean(axis=1)
    gains_db, gain_db = [], 0.0
    for wanted_db in np.minimum(knee_db - 10 * np.log10(powers + 1e-12), 0) * 2 / 3:
        gain_db += (wanted_db - gain_db) * _STEP / _RATE / (attack_s if wanted_db < gain_db else release_s)
        gains_db.append(gain_db)
    smooth_db = np.interp(np.arange(len(audio)) / _STEP, np.arange(len(gains_db)), gains_db)
    return (audio * 10 ** (smooth_db / 20)).astype(np.float32)


def thin(played: Samples) -> Samples:
    return _filtered(played, 500, 5000)


def distorted(played: Samples) -> Samples:
    """A small loudspeaker, driven too hard and further one way than the other."""
    return thin(np.tanh(6 * played + 4 * played**2) / 6)


def compressed(played: Samples) -> Samples:
    return _levelled(played, -28, 0.005, 0.15)


def drifting(played: Samples) -> Samples:
    """On a clock that is 150 parts in a million slow."""
    slow = converter(1).process(np.pad(played, (0, _RATE)), 1.00015)
    return np.asarray(slow[: len(played)], np.float32)


def coded(played: Samples) -> Samples:
    """Through Opus at about 20 kbit/s."""
    file = io.BytesIO()
    soundfile.write(file, played, _RATE, format="OGG", subtype="OPUS", compression_level=0.945)
    file.seek(0)
    return np.asarray(soundfile.read(file, dtype="float32")[0][: len(played)])


def ducked(played: Samples) -> Samples:
    """14 dB softer for one second in every four."""
    return played * np.where(np.arange(len(played)) // _RATE % 4 == 3, 0.2, 1).astype(np.float32)


def gain_controlled(heard: Samples) -> Samples:
    return 2 * _levelled(heard, -38, 0.1, 1.5)


def noisy(heard: Samples) -> Samples:
    """With a fan at -45 dBFS."""
    fan = _filtered(np.random.default_rng(0).standard_normal(len(heard), np.float32), 40, 900)
    return heard + fan * np.float32(10 ** (-45 / 20) / fan.std())


def _unchanged(audio: Samples) -> Samples:
    return audio


class Device(NamedTuple):
    loudspeaker: Callable[[Samples], Samples] = _unchanged
    microphone: Callable[[Samples], Samples] = _unchanged


DEVICES = {
    "ideal": Device(),
    "thin": Device(thin),
    "distorted": Device(distorted),
    "compressed": Device(compressed),
    "drifting": Device(drifting),
    "coded": Device(coded),
    "ducked": Device(ducked),
    "gain-controlled": Device(microphone=gain_controlled),
    "noisy": Device(microphone=noisy),
    "cheap": Device(lambda played: distorted(compressed(drifting(coded(played)))), gain_controlled),
}
