"""What happens between a mouth and the model: rooms, noise, microphones and gain."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training.corpus import Corpus
from vap_edge_export.training.scenes import pick
from vap_edge_export.training.speech import SPEECH_RMS, Track

_ROOM_SAMPLES = SAMPLE_RATE


def _decibels(value: float) -> float:
    return 10 ** (value / 20)


def _unit(sound: Track) -> Track:
    return sound / (sound.std() + 1e-6)


def _looped(rng: np.random.Generator, sound: NDArray[np.floating], samples: int) -> Track:
    start = rng.integers(len(sound))
    return np.resize(
        np.concatenate([sound[start : start + samples], sound[: min(start, samples)]]), samples
    ).astype(np.float32)


def _decaying(rng: np.random.Generator, decay_s: float) -> Track:
    """A second of noise that falls by 60 dB in `decay_s`."""
    envelope = 10 ** (-3 * np.arange(_ROOM_SAMPLES, dtype=np.float32) / (decay_s * SAMPLE_RATE))
    return rng.standard_normal(_ROOM_SAMPLES, np.float32) * envelope


def _varied(rng: np.random.Generator, sound: Track, samples: int) -> Track:
    """Looped, at another pitch and sometimes backwards, so that our few sounds are not learnt by heart."""
    speed = 2 ** rng.uniform(-1, 1) if rng.random() < 0.6 else 1
    piece = _looped(rng, sound[:: 1 if rng.random() < 0.8 else -1], int(samples * speed) + 1)
    return piece[(np.arange(samples) * speed).astype(np.intp)]


def _rustle(rng: np.random.Generator, samples: int) -> Track:
    """Resonant noise that swells and fades: breath on a microphone, clothes, paper, a chair."""
    spectrum = rng.standard_normal(2 * (_ROOM_SAMPLES // 2 + 1), np.float32).view(np.complex64)
    knots = rng.integers(4, 30)
    shape_db = rng.normal(0, 7, knots) - np.linspace(0, rng.uniform(-10, 60), knots)
    octaves = np.linspace(0, 1, len(spectrum)) ** 0.4
    noise = np.fft.irfft(spectrum * 10 ** (np.interp(octaves, np.linspace(0, 1, knots), shape_db) / 20))
    swells = int(samples / SAMPLE_RATE * 2 ** rng.uniform(0.5, 5)) + 2
    levels = 10 ** (rng.normal(0, rng.uniform(4, 14), swells) / 20)
    envelope = np.interp(np.linspace(0, swells - 1, samples), np.arange(swells), levels)
    return _looped(rng, noise, samples) * envelope.astype(np.float32)


def _hum(rng: np.random.Generator, samples: int) -> Track:
    """Mains, a motor or a beep."""
    hz = rng.choice([50, 60, *rng.integers([70, 400], [400, 2000])])
    harmonics = np.arange(1, min(8, SAMPLE_RATE // 2 // hz))
    spectrum = np.zeros(SAMPLE_RATE // 2 + 1)
    spectrum[hz * harmonics] = rng.random(len(harmonics)) / harmonics
    return _looped(rng, np.fft.irfft(spectrum) * SAMPLE_RATE, samples)


def _background(rng: np.random.Generator, corpus: Corpus, samples: int) -> Track:
    kind = rng.random()
    if kind < 0.2:
        return rng.standard_normal(samples, np.float32)
    if kind < 0.4:
        return _rustle(rng, samples)
    if kind < 0.76:
        return _varied(rng, pick(rng, corpus.ambience if kind < 0.64 else corpus.events), samples)
    if kind < 0.8:
        return _hum(rng, samples)
    talkers = corpus.sources["read"].recordings
    babble = [_looped(rng, pick(rng, talkers).samples, samples) for _ in range(rng.integers(5, 13))]
    return np.sum(babble, axis=0)


def _sudden(rng: np.random.Generator, corpus: Corpus) -> NDArray[np.floating]:
    samples = int(SAMPLE_RATE * rng.uniform(0.1, 2.5))
    kind = rng.random()
    if kind < 0.4:
        return _varied(rng, pick(rng, corpus.events), samples)
    if kind < 0.7:
        return _rustle(rng, samples) * np.hanning(samples)
    if kind < 0.75:
        return _hum(rng, samples // 3)
    bang = _decaying(rng, 2 ** rng.uniform(-6, 0))
    return np.convolve(bang, np.hanning(int(2 ** rng.uniform(1.6, 6))), "same")  # from a click to a thump


def draw_noise(rng: np.random.Generator, corpus: Corpus, samples: int) -> Track:
    """Background and sudden sounds, at their level beside speech of `SPEECH_RMS`."""
    noise = np.zeros(samples, np.float32)
    if rng.random() < 0.88:
        ratio_db = rng.uniform(0, 20) if rng.random() < 0.5 else rng.uniform(20, 55)
        noise += _unit(_background(rng, corpus, samples)) * _decibels(-ratio_db)
        if rng.random() < 0.15:  # it starts or stops
            noise[:: rng.choice([1, -1])][: rng.integers(samples)] *= rng.choice([0, 0.1])
    for _ in range(rng.poisson(rng.choice([0, 0.15, 0.5]) * samples / SAMPLE_RATE)):
        sound = _sudden(rng, corpus)
        place = noise[rng.integers(samples) :][: len(sound)]
        place += sound[: len(place)] / (np.abs(sound).max() + 1e-6) * _decibels(rng.uniform(-15, 22))
    return noise * SPEECH_RMS


def draw_room(rng: np.random.Generator, corpus: Corpus) -> Track:
    """An impulse response of unit energy, with its direct sound first."""
    response = np.zeros(_ROOM_SAMPLES, np.float32)
    if rng.random() < 0.6:
        room = pick(rng, corpus.rooms) if rng.random() < 0.5 else _decaying(rng, rng.uniform(0.15, 0.8))
        tail = room[np.abs(room).argmax() + 40 :][: _ROOM_SAMPLES - 40]
        response[40 : 40 + len(tail)] = tail / (np.linalg.norm(tail) + 1e-9) * _decibels(-rng.uniform(-5, 18))
    response[0] = 1
    return response / np.linalg.norm(response)


def _uniform(like: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(like), 1, device=like.device).uniform_(low, high)


def _colour(spectrum: Tensor, spread_db: float) -> Tensor:
    """A random, smooth change of tone that keeps the energy."""
    knots = torch.randn(len(spectrum), 1, 7, device=spectrum.device) * spread_db
    curve = torch.nn.functional.interpolate(knots, 256, mode="linear", align_corners=True)[:, 0]
    pitch = torch.linspace(0, 1, spectrum.shape[1], device=spectrum.device).sqrt()
    coloured = spectrum * 10 ** (curve[:, (pitch * 255).long()] / 20)
    return coloured * (spectrum.norm(dim=1, keepdim=True) / (coloured.norm(dim=1, keepdim=True) + 1e-9))


def record(speech: Tensor, noise: Tensor, room: Tensor) -> Tensor:
    """[batch, samples] as a random microphone would hear them."""
    samples = speech.shape[1]
    padded = samples + _ROOM_SAMPLES
    spectrum = _colour(torch.fft.rfft(speech, padded) * torch.fft.rfft(room, padded), 4)
    spectrum = spectrum + _colour(torch.fft.rfft(noise, padded), 7)
    hz = torch.linspace(1, SAMPLE_RATE / 2, spectrum.shape[1], device=speech.device)
    telephone = _uniform(speech, 0, 1) < 0.3
    low = torch.where(telephone, _uniform(speech, 60, 350), _uniform(speech, 1, 100))
    high = torch.where(telephone, _uniform(speech, 3300, 4000), _uniform(speech, 6000, 12_000))
    passed = (1 + (low / hz) ** 4 + (hz / high) ** 60).rsqrt()
    heard = torch.fft.irfft(spectrum * passed, padded)[:, :samples] * 10 ** (_uniform(speech, -26, 14) / 20)
    return (heard.clamp(-1, 1) * 32768).round() / 32768
