"""The small causal encoder: spectrum and pitch in, voice activity and a turn-end cue out."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vap_edge_export.network.convolution import CausalConv, ResidualConv, Taps
from vap_edge_export.network.model import SAMPLE_RATE, Encoder
from vap_edge_export.network.state import Chain, State

HOP_SAMPLES = 640
WIDTH = 128
_DILATIONS = (1, 2, 4, 8, 16, 1)

_STRIDE, _WINDOW = 320, 512
_BINS, _BANDS = 256, 64
_PITCH_BINS, _PITCHES = 64, 64  # harmonics up to 2 kHz, candidates from 65 to 420 Hz


def _mel_bands(bin_hz: NDArray[np.float64]) -> NDArray[np.float64]:
    """[bins, bands] of triangles, evenly spaced in mels from 60 to 7,400 Hz."""
    low, high = np.log1p(np.array([60, 7400]) / 700)
    position = (np.log1p(bin_hz / 700) - low) / (high - low) * (_BANDS + 1) - 1
    return np.maximum(0, 1 - np.abs(position[:, None] - np.arange(_BANDS)))


class Spectrum(nn.Module):
    """Log mel levels and the salience of each candidate pitch, every 20 ms. It has nothing to learn."""

    dft: Tensor
    bands: Tensor
    harmonics: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.taps = Taps(2 * _STRIDE, _STRIDE)
        bin_hz = np.arange(_BINS) * SAMPLE_RATE / _WINDOW
        angles = 2 * np.pi * np.outer(np.arange(_WINDOW) / SAMPLE_RATE, bin_hz)
        dft = np.hstack([np.cos(angles), np.sin(angles)]) * np.hanning(_WINDOW)[:, None]
        harmonics = np.cos(2 * np.pi * bin_hz[:_PITCH_BINS, None] / np.geomspace(65, 420, _PITCHES))
        for name, matrix in {"dft": dft, "bands": _mel_bands(bin_hz), "harmonics": harmonics}.items():
            # Rounded to fp16, as our learned weights are, which halves the bundle.
            self.register_buffer(name, torch.tensor(matrix).half().float())

    def forward(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        frames, state = self.taps(audio[..., None], state)
        parts = frames[..., -_WINDOW:] @ self.dft
        real, imaginary = (parts * parts).split(_BINS, -1)
        power = real + imaginary + 1e-7  # about the noise of 16-bit audio
        levels = (power @ self.bands).log() * 0.2 + 1
        loudness = power[..., :_PITCH_BINS].sqrt().sqrt()
        salience = (loudness / loudness.mean(-1, keepdim=True) - 1) @ self.harmonics * 0.15
        return torch.cat([levels, salience], -1), state


class LiteEncoder(Encoder):
    """Gives two logits a hop: someone is speaking; they have finished, or are about to."""

    memory_samples = (2 * sum(_DILATIONS) + 1) * HOP_SAMPLES

    def __init__(self) -> None:
        super().__init__()
        frames = HOP_SAMPLES // _STRIDE
        self.body = Chain([Spectrum(), CausalConv(_BANDS + _PITCHES, WIDTH, frames, frames)])
        self.body.extend(ResidualConv(WIDTH, dilation) for dilation in _DILATIONS)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2))

    def forward(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.body(audio, state)
        return self.head(x), state
