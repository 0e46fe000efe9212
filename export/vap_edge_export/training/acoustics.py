"""What happens between a mouth and the model: rooms, noise, microphones and gain."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate, max_pool1d, pad

from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training.corpus import Corpus
from vap_edge_export.training.effects import sped_up
from vap_edge_export.training.scenes import pick
from vap_edge_export.training.sounds import log_uniform
from vap_edge_export.training.speech import FRAME_SAMPLES, SPEECH_RMS, Track

_ROOM_SAMPLES = SAMPLE_RATE


def _gain(decibels: float) -> float:
    return 10 ** (decibels / 20)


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


def _varied(rng: np.random.Generator, sound: NDArray[np.floating], samples: int) -> Track:
    """Looped, at another pitch and sometimes backwards, so that our few sounds are not learnt by heart."""
    speed = 2 ** np.clip(rng.normal(0, 0.35), -1, 1)
    piece = _looped(rng, sound[:: 1 if rng.random() < 0.85 else -1], int(samples * speed) + 4)
    return sped_up(piece, speed)[:samples]


def _hum(rng: np.random.Generator, samples: int) -> Track:
    """Mains, or a machine at a steady speed."""
    hz = rng.choice([50, 60, *rng.integers([70, 400], [400, 2000])])
    harmonics = np.arange(1, min(8, SAMPLE_RATE // 2 // hz))
    spectrum = np.zeros(SAMPLE_RATE // 2 + 1)
    spectrum[hz * harmonics] = rng.random(len(harmonics)) / harmonics
    return _looped(rng, np.fft.irfft(spectrum) * SAMPLE_RATE, samples)


def _sound(rng: np.random.Generator, corpus: Corpus, samples: int) -> Track:
    kind = pick(rng, corpus.sounds, [kind.share for kind in corpus.sounds])
    return _varied(rng, pick(rng, kind.tracks), samples)


def _background(rng: np.random.Generator, corpus: Corpus, samples: int) -> tuple[Track, float]:
    """A sound, and how many dB it is under the speech."""
    kind, under_db = rng.random(), rng.uniform(0, 20) if rng.random() < 0.33 else rng.uniform(20, 55)
    if kind < 0.28:
        return rng.standard_normal(samples, np.float32), under_db
    if kind < 0.53:
        return _varied(rng, pick(rng, corpus.ambience), samples), under_db
    if kind < 0.74:
        return _sound(rng, corpus, samples), under_db
    if kind < 0.78:
        return _hum(rng, samples), under_db
    talkers = [pick(rng, corpus.banks["read"].clips) for _ in range(rng.integers(5, 10))]
    crowd = np.sum([_looped(rng, talker.samples, samples) for talker in talkers], axis=0)
    return crowd, rng.uniform(1, 9) if rng.random() < 0.6 else rng.uniform(9, 35)


def _add_sound(
    rng: np.random.Generator, corpus: Corpus, track: Track, length_s: float, peak_db: float
) -> None:
    place = track[rng.integers(len(track) - 320) :][: int(SAMPLE_RATE * length_s)]
    sound = _sound(rng, corpus, len(place))
    # A recording's own hiss is not raised to the level of its events.
    place += sound * (_gain(peak_db) / max(np.abs(sound).max(), 0.05))


def draw_noise(rng: np.random.Generator, corpus: Corpus, samples: int) -> Track:
    """Background and sudden sounds, at their level beside speech of `SPEECH_RMS`."""
    noise = np.zeros(samples, np.float32)
    if rng.random() < 0.88:
        background, under_db = _background(rng, corpus, samples)
        noise += _unit(background) * _gain(-under_db)
        if rng.random() < 0.15:  # it starts or stops
            noise[:: rng.choice([1, -1])][: rng.integers(samples)] *= rng.choice([0, 0.1])
    for _ in range(rng.poisson(rng.choice([0, 0.1, 0.4]) * samples / SAMPLE_RATE)):
        _add_sound(rng, corpus, noise, rng.uniform(0.1, 2), rng.uniform(-15, 20))
    return noise * SPEECH_RMS


def draw_nobody(rng: np.random.Generator, corpus: Corpus, samples: int) -> Track:
    """Sounds as near and as loud as a visitor would be."""
    track = np.zeros(samples, np.float32)
    for _ in range(rng.integers(2, 6)):
        _add_sound(rng, corpus, track, log_uniform(rng, 0.3, 5), rng.uniform(5, 22))
    return track * SPEECH_RMS


def draw_room(rng: np.random.Generator, corpus: Corpus) -> Track:
    """An impulse response of unit energy, with its direct sound first."""
    response = np.zeros(_ROOM_SAMPLES, np.float32)
    if rng.random() < 0.5:
        room = pick(rng, corpus.rooms) if rng.random() < 0.5 else _decaying(rng, rng.uniform(0.15, 0.8))
        tail = room[np.abs(room).argmax() + 40 :][: _ROOM_SAMPLES - 40]
        response[40 : 40 + len(tail)] = tail / (np.linalg.norm(tail) + 1e-9) * _gain(-rng.uniform(-5, 18))
    response[0] = 1
    return response / np.linalg.norm(response)


def _uniform(like: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(like), 1, device=like.device).uniform_(low, high)


def _colour(spectrum: Tensor, spread_db: float) -> Tensor:
    """A random, smooth change of tone that keeps the energy."""
    knots = torch.randn(len(spectrum), 1, 7, device=spectrum.device) * spread_db
    curve = interpolate(knots, 256, mode="linear", align_corners=True)[:, 0]
    pitch = torch.linspace(0, 1, spectrum.shape[1], device=spectrum.device).sqrt()
    coloured = spectrum * 10 ** (curve[:, (pitch * 255).long()] / 20)
    return coloured * (spectrum.norm(dim=1, keepdim=True) / (coloured.norm(dim=1, keepdim=True) + 1e-9))


def wavering(speech: Tensor) -> Tensor:
    """Half of the rows rise and fall in pitch a little: tunes that the banks lack, for a teacher to judge."""
    times = torch.arange(speech.shape[1], device=speech.device)
    positions = times.float()
    for _ in range(2):
        radians = _uniform(speech, 0.7, 2.5) * (2 * torch.pi / SAMPLE_RATE)
        depth = _uniform(speech, -0.09, 0.09).clamp_min(0)
        positions = positions + depth / radians * torch.sin(radians * times + _uniform(speech, 0, 7))
    below = positions.long().clamp(0, len(times) - 2)
    return torch.lerp(speech.gather(1, below), speech.gather(1, below + 1), (positions - below).clamp(0, 1))


def _gated(audio: Tensor) -> Tensor:
    """As a noise gate or an echo suppressor leaves it: quiet parts are turned down, and onsets clipped."""
    frames = audio.unflatten(1, (-1, FRAME_SAMPLES))
    power = frames.var(-1)
    # The loudest of the last second or so, and not of the scene, so that no word is lost whole.
    loudest = max_pool1d(power[:, None], 51, 1, 25)[:, 0]
    loud = power > loudest * 10 ** (_uniform(audio, -32, -8) / 10)
    held = max_pool1d(pad(loud.float(), (7, -1)), 7, 1)
    floor = torch.where(_uniform(audio, 0, 1) < 0.2, 10 ** (_uniform(audio, -45, -6) / 20), 1)
    return audio * interpolate(torch.maximum(held, floor)[:, None], audio.shape[1], mode="linear")[:, 0]


def record(near: Tensor, noise: Tensor, room: Tensor) -> Tensor:
    """[batch, samples] as a random microphone would hear them."""
    samples = near.shape[1]
    padded = samples + _ROOM_SAMPLES
    response = torch.fft.rfft(room, padded)
    spectrum = _colour(torch.fft.rfft(near, padded) * response, 4)
    spectrum = spectrum + _colour(torch.fft.rfft(noise, padded) * response.roll(1, 0), 6)
    hz = torch.linspace(1, SAMPLE_RATE / 2, spectrum.shape[1], device=near.device)
    telephone = _uniform(near, 0, 1) < 0.3
    low = torch.where(telephone, _uniform(near, 60, 350), _uniform(near, 1, 100))
    high = torch.where(telephone, _uniform(near, 3300, 4000), _uniform(near, 6000, 12_000))
    passed = (1 + (low / hz) ** 4 + (hz / high) ** 60).rsqrt()
    heard = _gated(torch.fft.irfft(spectrum * passed, padded)[:, :samples])
    heard = heard * 10 ** (_uniform(near, -26, 14) / 20)
    hiss = torch.randn_like(heard) * 10 ** (_uniform(near, -130, -60) / 20)
    offset = _uniform(near, -1, 1) ** 15 * 0.02
    return ((heard + hiss + offset).clamp(-1, 1) * 32768).round() / 32768
