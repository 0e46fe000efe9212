"""Synthetic sounds that are not speech. We have few recordings, and a model learns those by heart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.samples import Samples
from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training.effects import BIN_HZ, from_spectrogram, resonances, spectrogram

Curve = NDArray[np.floating[Any]]
_SOUND_SAMPLES = 3 * SAMPLE_RATE
_PERIOD = 2048


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _through(knots: Curve, count: int) -> Curve:
    return np.interp(np.linspace(0, len(knots) - 1, count), np.arange(len(knots)), knots)


def _wander(rng: np.random.Generator, count: int, per_second: float) -> Curve:
    return _through(rng.normal(size=2 + int(count / SAMPLE_RATE * per_second)), count)


def _tone(hz: Curve, harmonics: Curve) -> Curve:
    harmonics = harmonics[: max(int(SAMPLE_RATE / 2 / hz.max()), 1)]
    period = np.fft.irfft(np.append(0, harmonics), _PERIOD)
    return period[(np.cumsum(hz) * (_PERIOD / SAMPLE_RATE)).astype(int) % _PERIOD] / period.std()


def _resonant(rng: np.random.Generator, sound: Curve, movement: float) -> Curve:
    """Through a body or a throat, whose resonances move by about `movement` octaves."""
    frames = spectrogram(sound.astype(np.float32))
    opening = 2 ** (_through(rng.normal(0, 1, rng.integers(2, 5)), len(frames)) * movement)
    gain = 10 ** (_through(rng.normal(0, 4, 12), len(BIN_HZ)) / 20) * np.ones((len(frames), 1))
    for _ in range(rng.integers(1, 5)):
        hz = (log_uniform(rng, 200, 5000) * opening ** rng.uniform(0, 1))[:, None]
        peak = resonances(hz, hz * log_uniform(rng, 0.04, 0.5))
        gain *= 0.3 + peak * (BIN_HZ / hz)
    return from_spectrogram(frames * gain * (1 + BIN_HZ / 500) ** rng.uniform(-1.5, 0.3)).astype(float)


def _shaped(rng: np.random.Generator, sound: Curve) -> Curve:
    """With an attack and a decay."""
    position = np.linspace(0, 1, len(sound))
    attack, release = log_uniform(rng, 0.01, 0.5), log_uniform(rng, 0.03, 1)
    return sound * np.minimum(position / attack, 1) * np.minimum((1 - position) / release, 1) ** 2


def _cry(rng: np.random.Generator) -> Curve:
    """A bark, a mew, a squawk, a wail or a hinge."""
    count = int(SAMPLE_RATE * log_uniform(rng, 0.08, 2))
    # Below that pitch, a short smooth cry would be somebody's "oh".
    pitch = log_uniform(rng, 330 if count < SAMPLE_RATE else 70, 2200)
    octaves = _through(rng.normal(0, rng.uniform(0.03, 0.35), rng.integers(2, 6)), count)
    octaves += _wander(rng, count, log_uniform(rng, 10, 600)) * log_uniform(rng, 0.003, 0.12)
    hz = pitch * 2**octaves
    source = _tone(hz, np.arange(1, 80) ** -rng.uniform(0, 1.5))
    source *= 1 + rng.choice([0, 0, 0.5, 1]) * _tone(hz / rng.choice([2, 3, 7, 20, 40]), np.ones(1))
    source += rng.normal(0, log_uniform(rng, 0.01, 1.5), count)
    return _shaped(rng, _resonant(rng, source, rng.choice([0, 0.2, 0.5])))


def _chime(rng: np.random.Generator) -> Curve:
    """A bell, a glass or a knock: partials that die away."""
    count = int(SAMPLE_RATE * log_uniform(rng, 0.1, 2.5))
    ratios = np.cumsum(rng.uniform(0.3, 2.5, 8)) if rng.random() < 0.6 else np.arange(1.0, 9)
    hz = log_uniform(rng, 130, 2500) * ratios[: rng.integers(1, 9), None] / ratios[0]
    decays = np.exp(-np.linspace(0, 6, count) * rng.uniform(1, 3, hz.shape)) * rng.lognormal(0, 1, hz.shape)
    return (np.sin(hz * np.arange(count) * (2 * np.pi / SAMPLE_RATE)) * decays * (hz < 7500)).sum(0)


def _signal(rng: np.random.Generator) -> Curve:
    """A beep, a horn, a ringtone or a siren."""
    count = int(SAMPLE_RATE * log_uniform(rng, 0.08, 3))
    cycles = np.arange(count) / SAMPLE_RATE * log_uniform(rng, 0.3, 20)
    steps = rng.normal(size=100)[cycles.astype(int)]
    swing = [0 * cycles, np.sin(2 * np.pi * cycles), cycles % 1, np.round(cycles % 1), steps][rng.integers(5)]
    hz = log_uniform(rng, 120, 3000) * 2 ** (swing * rng.uniform(0.05, 0.6))
    harmonics = np.arange(1, 40) ** -rng.uniform(0.3, 4) * np.resize([1, rng.choice([0, 1])], 39)
    sound = _tone(hz, harmonics) + (rng.random() < 0.3) * _tone(hz * rng.uniform(1.1, 1.7), harmonics)
    return _resonant(rng, sound, 0) if rng.random() < 0.5 else sound


def _motor(rng: np.random.Generator) -> Curve:
    """An engine, a drill, a servo or a buzzing insect."""
    count = int(SAMPLE_RATE * log_uniform(rng, 0.4, 3))
    hz = log_uniform(rng, 20, 600) * 2 ** (
        _wander(rng, count, rng.uniform(0, 5)) * log_uniform(rng, 0.01, 0.5)
    )
    buzz = _tone(hz, rng.lognormal(0, 0.8, 200) * np.arange(1, 201) ** -rng.uniform(0, 1))
    sound = buzz + rng.normal(0, log_uniform(rng, 0.03, 2), count) * (1 + rng.random() * buzz)
    return _shaped(rng, _resonant(rng, sound, 0))


def _rustle(rng: np.random.Generator) -> Curve:
    """Noise that swells and fades: breath, a cough, clothes, paper or a chair."""
    count = int(SAMPLE_RATE * log_uniform(rng, 0.12, 3))
    swells = 10 ** (_wander(rng, count, log_uniform(rng, 1.5, 60)) * rng.uniform(2, 14) / 20)
    return _shaped(rng, _resonant(rng, rng.normal(size=count) * swells, rng.choice([0, 0, 0.4])))


def _bang(rng: np.random.Generator) -> Curve:
    """From a click to a thump."""
    count = int(SAMPLE_RATE * log_uniform(rng, 0.03, 0.8))
    return _resonant(rng, rng.normal(size=count) * np.geomspace(1, 1e-3, count), 0)


KINDS = {make.__name__[1:]: make for make in (_cry, _chime, _signal, _motor, _rustle, _bang)}


def synthesise(rng: np.random.Generator, kind: str) -> Samples:
    """A few seconds of one sound repeated, or of several of a kind."""
    track, place = np.zeros(_SOUND_SAMPLES, np.float32), 0
    sound, repeats, gap_s = KINDS[kind](rng), rng.random() < 0.5, log_uniform(rng, 0.02, 0.8)
    while place < len(track):
        part = track[place : place + len(sound)]
        part += sound[: len(part)] / (sound.std() + 1e-9) * rng.lognormal(0, 0.3)
        place += len(sound) + int(SAMPLE_RATE * gap_s * rng.uniform(0.6, 1.5))
        sound = sound if repeats else KINDS[kind](rng)
    return track
