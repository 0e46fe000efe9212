"""The small causal encoder: spectrum and pitch in, voice activity and two cues out."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import gelu

from vap_edge_export.network.convolution import CausalConv, ResidualConv, Taps, in_one_step
from vap_edge_export.network.model import SAMPLE_RATE, Encoder
from vap_edge_export.network.state import Chain, History, State, size

HOP_SAMPLES = 640
LOGITS = 3
"""Someone is speaking; they have finished, or are about to; what they say is a claim to the floor."""

_STRIDE, _WINDOW = 320, 512
_HOP_FRAMES = HOP_SAMPLES // _STRIDE
_BINS, _BANDS = 256, 64
_PATTERNS = 32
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


class Patterns(nn.Module):
    """Finds the same small patterns at any band or pitch, which carries over to voices that are new to it.

    [batch, frames, bands + pitches] -> [batch, hops, width]
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.history = History(2 * _HOP_FRAMES, steady=True)
        # One group for the bands and one for the pitches, over time and along each.
        self.first = nn.Conv2d(2, _PATTERNS, (3, 5), (1, 2), (0, 2), groups=2)
        self.second = nn.Conv2d(_PATTERNS, _PATTERNS, (4, 5), (_HOP_FRAMES, 2), (0, 2), groups=2)
        self.linear = nn.Linear(_PATTERNS * _BANDS // 4 + _HOP_FRAMES * (_BANDS + _PITCHES), width)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        batch, hops = size(x, 0), size(x, 1) // _HOP_FRAMES
        recent, state = self.history(x, state)
        maps = recent.reshape(batch, -1, 2, _BANDS).transpose(1, 2)
        found = gelu(self.second(gelu(self.first(maps)))).transpose(1, 2)
        return self.linear(torch.cat([part.reshape(batch, hops, -1) for part in (found, x)], -1)), state


class LiteEncoder(Encoder):
    """Gives `LOGITS` a hop. A weights file records the arguments."""

    def __init__(
        self, width: int = 176, dilations: Sequence[int] = (1, 1, 2, 4, 8, 16, 2, 1), patterns: bool = True
    ) -> None:
        super().__init__()
        self.width = width
        self.arguments = {"width": width, "dilations": dilations, "patterns": patterns}
        self.memory_samples = (2 * sum(dilations) + 1 + 2 * patterns) * HOP_SAMPLES
        front = (
            Patterns(width) if patterns else CausalConv(_BANDS + _PITCHES, width, _HOP_FRAMES, _HOP_FRAMES)
        )
        self.body = Chain([Spectrum(), front])
        self.body.extend(ResidualConv(width, dilation) for dilation in dilations)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, LOGITS))

    def specialise(self) -> None:
        self.body = in_one_step(self.body)

    def forward(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.body(audio, state)
        return self.head(x), state
