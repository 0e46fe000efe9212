"""Deciding whether what is left after cancellation is a person, or only more echo."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.room import FRAME_S

# Where each band starts, in bins of 25 Hz. Those from 100 Hz to 4 kHz are listened to.
_EDGES = np.array([0, 4, 10, 16, 22, 28, 36, 44, 54, 66, 80, 96, 116, 138, 160])
_SPEECH = slice(1, -1)
_MARGIN = 4.0
# The share of a frame's power that must stand clear of that margin.
_OPENING_SHARE, _HOLDING_SHARE = 0.4, 0.15
_OPENING_FRAMES = 2
_HOLD_FRAMES = 8
# A loudspeaker that distorts puts some of its power in every band.
_SPREAD = 0.005
_ECHO_FADE = 10 ** (-60 * FRAME_S / 10)
# Faint reflections come back after the filter has ended, and a model hears them as a whisper.
_MURMUR, _MURMUR_FADE = 0.0015, 10 ** (-5 * FRAME_S / 10)
_LOUDEST_FADE = 10 ** (-0.5 * FRAME_S / 10)
_UNPREDICTED_FADE = 10 ** (-25 * FRAME_S / 10)
_QUIET_ROOM_POWER = 10 ** (-66 / 10)
_NOISE_RISE = 10 ** (3 * FRAME_S / 10)
_RESIDUE_RISE, _RESIDUE_FALL = 10 ** (10 * FRAME_S / 10), 10 ** (-5 * FRAME_S / 10)


class ResidualGate:
    """Opens where the microphone holds much more than the echo and the noise can account for."""

    def __init__(self, frame: int) -> None:
        self._frame = frame
        self._widths = np.diff(_EDGES, append=frame + 1)
        self._random = np.random.default_rng(0)
        self._echo = np.zeros(len(_EDGES))
        self._loudest = self._murmur = self._unpredicted = 0.0
        self._left = np.zeros(len(_EDGES))
        self._noise = np.zeros(len(_EDGES))
        self._comfort = _QUIET_ROOM_POWER * frame * self._widths
        # The share of the echo that no linear filter removes: distortion, clock drift, a moving robot.
        self._residue = np.full(len(_EDGES), 0.1)
        self._run = self._hold = self._unpredicted_frames = 0

    def expect_unpredicted_echo(self, seconds: float) -> None:
        """Expect echo as loud as the recent loudest for this long, and then its reverberation."""
        self._unpredicted = self._loudest / _MARGIN
        self._unpredicted_frames = round(seconds / FRAME_S)

    def is_open(self, left: Samples, echo: Samples, doubt: Samples, surprise: float, learn: bool) -> bool:
        """Take a frame's power spectra: after cancellation, of the predicted echo and of its likely error."""
        left, echo, doubt = np.add.reduceat(np.stack([left, echo, doubt]), _EDGES, axis=1)
        if not self._noise[1]:
            self._left[:] = self._noise[:] = left
            if not left[1]:
                return False
        self._left += (left - self._left) / 4
        self._echo = np.maximum(echo + _SPREAD * echo.sum(), self._echo * _ECHO_FADE)
        echo_power = float(echo[_SPEECH].sum())
        self._loudest = max(echo_power, self._loudest * _LOUDEST_FADE)
        self._murmur = max(_MURMUR * echo_power, self._murmur * _MURMUR_FADE)
        if self._unpredicted_frames:
            self._unpredicted_frames -= 1
        else:
            self._unpredicted *= _UNPREDICTED_FADE
        expected = doubt + (self._residue + surprise) * self._echo + (self._murmur + self._unpredicted)
        # Under an echo, the least that is left may still be echo.
        expected_power = expected[_SPEECH].sum()
        rise = _NOISE_RISE if 4 * expected_power < self._left[_SPEECH].sum() else 1
        self._noise = np.minimum(self._noise * rise, self._left) + 1e-9
        noise = 1.5 * self._noise  # a minimum is under the mean
        negligible = 4 * expected_power < noise[_SPEECH].sum()
        self._comfort = noise if negligible else np.minimum(self._comfort, noise)
        if learn:
            change = np.where(left > self._residue * self._echo + noise, _RESIDUE_RISE, _RESIDUE_FALL)
            self._residue *= np.where(self._echo > 10 * noise, change, 1)
            np.clip(self._residue, 0.003, 0.5, out=self._residue)

        excess = np.maximum(left - _MARGIN * (expected + noise), 0)[_SPEECH].sum()
        heard = excess > (_HOLDING_SHARE if self._hold else _OPENING_SHARE) * left[_SPEECH].sum()
        self._run = self._run + 1 if heard else 0
        if self._run >= _OPENING_FRAMES or (heard and self._hold):
            self._hold = _HOLD_FRAMES
        elif self._hold:
            self._hold -= 1
        return bool(self._hold or negligible)

    def comfort_noise(self) -> Samples:
        """A frame like the room's own noise. To a model, a step from silence to noise is like an onset."""
        spread = np.repeat(np.sqrt(self._comfort / self._widths), self._widths)
        spectrum = self._random.standard_normal(2 * len(spread)).view(np.complex128) * spread
        return np.fft.irfft(spectrum)[: self._frame].astype(np.float32)
