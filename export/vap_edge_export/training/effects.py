"""Changes to a voice that make other voices, and other words, out of the few that we have."""

import numpy as np
import torch
from numpy.typing import NDArray

from vap_edge.audio.samples import Samples
from vap_edge_export.network.model import SAMPLE_RATE

_WINDOW, _STRIDE = 512, 128
BIN_HZ = np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)
_GRAIN, _SEARCH = 480, 120


def spectrogram(sound: Samples) -> NDArray[np.complex64]:
    """[frames, len(BIN_HZ)], a frame every 8 ms."""
    window = torch.hann_window(_WINDOW)
    padded = torch.stft(
        torch.tensor(sound), _WINDOW, _STRIDE, None, window, True, "constant", return_complex=True
    )
    return padded.T.numpy()


def from_spectrogram(frames: NDArray[np.complexfloating]) -> Samples:
    spectra = torch.from_numpy(frames.astype(np.complex64)).T
    return torch.istft(spectra, _WINDOW, _STRIDE, window=torch.hann_window(_WINDOW)).numpy()


def resonances(hz: NDArray[np.float64], widths_hz: NDArray[np.float64]) -> NDArray[np.float64]:
    """The gain at each of `BIN_HZ` of resonators in series: [..., resonators] -> [..., bins]."""
    ratio, damping = BIN_HZ / hz[..., None], (widths_hz / hz)[..., None]
    return np.hypot(1 - ratio**2, ratio * damping).prod(-2) ** -1


def sped_up(sound: NDArray[np.floating], speed: float) -> Samples:
    """Played faster, and so higher."""
    positions = np.arange(int(len(sound) / speed), dtype=np.float32) * np.float32(speed)
    below = positions.astype(np.intp).clip(0, len(sound) - 2)
    sound = sound.astype(np.float32)
    return sound[below] + (positions - below.astype(np.float32)) * (sound[below + 1] - sound[below])


def slowed(sound: Samples, factor: float) -> Samples:
    """Longer at the same pitch: overlapping grains, each taken where it best continues the last (WSOLA)."""
    half, taper = _GRAIN // 2, np.hanning(_GRAIN + 1)[:-1]
    source = np.pad(sound, (_SEARCH, 3 * _GRAIN))
    result = np.zeros(int(len(sound) * factor) + _GRAIN, np.float32)
    start = _SEARCH
    for place in range(0, len(result) - _GRAIN, half):
        result[place : place + _GRAIN] += taper * source[start : start + _GRAIN]
        earliest = int((place + half) / factor)
        candidates, wanted = source[earliest:][: _GRAIN + 2 * _SEARCH], source[start + half :][:_GRAIN]
        start = earliest + int(np.correlate(candidates, wanted).argmax())
    return result[:-_GRAIN]


def raised(sound: Samples, factor: float) -> Samples:
    """Higher in pitch and formants at the same pace, as a child is."""
    return sped_up(slowed(sound, factor), factor)


def _vowel(word: Samples) -> Samples:
    """The part around a word's loudest moment that is voiced, with a soft end."""
    power = np.abs(spectrogram(word)) ** 2
    low, high = power[:, 3:40].sum(1), power[:, 100:].sum(1)
    unvoiced = np.flatnonzero(np.pad((low < low.max() / 200) | (high > low), 1, constant_values=True)) - 1
    after = min(np.searchsorted(unvoiced, low.argmax(), "right"), len(unvoiced) - 1)
    start = max(unvoiced[after - 1] - 2, 0)
    vowel = word[start * _STRIDE : max(unvoiced[after], start + 12) * _STRIDE]
    return (vowel * np.minimum(np.hanning(len(vowel)) * 6, 1)).astype(np.float32)


def yeah(rng: np.random.Generator, yes: Samples) -> Samples:
    """ "Yeah", from somebody's "yes"."""
    return np.pad(slowed(_vowel(yes), rng.uniform(1, 1.8)), 1600)


def murmur(rng: np.random.Generator, word: Samples) -> Samples:
    """ "Mm", "mm-hm" or "uh-huh" in the voice of somebody's word, whose formants are replaced."""
    closed = rng.random() < 0.7
    formants = np.array([260, 1100, 2300, 3400] if closed else [640, 1250, 2550, 3500]) * rng.uniform(
        0.85, 1.2
    )
    widths = np.array([90, 300, 350, 400] if closed else [140, 150, 200, 250]) * rng.uniform(0.7, 1.6, 4)
    tract = resonances(formants * rng.uniform(0.92, 1.08, 4), widths)
    tract *= (1 + BIN_HZ / 400) ** rng.uniform(*(-0.3, 1.0) if closed else (-1.8, -0.5))
    frames = spectrogram(slowed(_vowel(word), rng.uniform(1, 1.4)))
    cepstrum = np.fft.irfft(np.log(np.abs(frames) + 1e-6))
    cepstrum[:, 26:-25] = 0
    source = frames / np.exp(np.fft.rfft(cepstrum).real)
    source *= (np.linalg.norm(frames, axis=1) ** 0.7 / np.linalg.norm(source, axis=1))[:, None]
    hum = from_spectrogram(source * tract)
    if rng.random() < 0.35:
        return np.pad(hum, 1600)
    first = hum[: int(SAMPLE_RATE * rng.uniform(0.12, 0.22))]
    second = hum[:: rng.choice([1, -1])][-int(SAMPLE_RATE * rng.uniform(0.2, 0.35)) :]
    second = sped_up(second, rng.uniform(0.95, 1.3))
    breath = from_spectrogram(spectrogram(rng.standard_normal(rng.integers(600, 1600), np.float32)) * tract)
    parts = first * rng.uniform(0.5, 1), breath / breath.std() * hum.std() * rng.uniform(0.03, 0.25), second
    return np.pad(np.concatenate([part * np.minimum(np.hanning(len(part)) * 8, 1) for part in parts]), 1600)
