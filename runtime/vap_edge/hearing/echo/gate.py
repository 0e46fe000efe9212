"""Deciding whether what is left after cancellation is a person, or only more echo."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.room import FRAME_S

# Where each band starts, in bins of 25 Hz. Those from 100 Hz up are listened to, and an /s/ is in the last.
_EDGES = np.array([0, 4, 10, 16, 22, 28, 36, 44, 54, 66, 80, 96, 116, 138, 160, 200, 250])
_SPEECH, _HISS = slice(1, None), slice(13, None)
_MARGIN = 4.0
# The share of a frame's power that must stand clear of that margin, or of its hiss alone.
_SURE_SHARE, _OPENING_SHARE, _HOLDING_SHARE, _HISS_SHARE = 0.8, 0.4, 0.15, 0.7
_OPENING_FRAMES = 2
# A blip is let through for too short a time to be a word. The hold grows with each frame that is heard.
_FIRST_HOLD_FRAMES, _HOLD_GROWTH, _HOLD_FRAMES = 3, 2, 12
# A loudspeaker that distorts puts some of its power in every band.
_SPREAD = 0.005
_ECHO_FADE = 10 ** (-60 * FRAME_S / 10)
# Faint reflections come back after the filter has ended, and a model hears them as a whisper.
_MURMUR, _MURMUR_FADE = 0.003, 10 ** (-5 * FRAME_S / 10)
_TAIL_FADE = 10 ** (-15 * FRAME_S / 10)
_LOUDEST_FADE = 10 ** (-0.5 * FRAME_S / 10)
_UNPREDICTED_FADE = 10 ** (-25 * FRAME_S / 10)
_QUIET_ROOM_POWER = 10 ** (-66 / 10)
_NOISE_RISE = 10 ** (3 * FRAME_S / 10)
# A person's voice must not be learnt as residue, so that rises slowly while the gate is open.
_RESIDUE_RISE, _RESIDUE_RISE_WHILE_OPEN = 10 ** (20 * FRAME_S / 10), 10 ** (3 * FRAME_S / 10)
_RESIDUE_FALL = 10 ** (-5 * FRAME_S / 10)


class ResidualGate:
    """Opens where the microphone holds much more than the echo and the noise can account for."""

    def __init__(self, frame: int) -> None:
        self._frame = frame
        self._edges = _EDGES[frame >= _EDGES]
        self._widths = np.diff(self._edges, append=frame + 1)
        self._random = np.random.default_rng(0)
        self._echo, self._left, self._noise, self._murmur, self._tail = np.zeros((5, len(self._edges)))
        self._loudest = self._unpredicted = 0.0
        self._comfort = _QUIET_ROOM_POWER * frame * self._widths
        # The share of the echo that no linear filter removes: distortion, clock drift, a moving robot.
        self._residue = np.full(len(self._edges), 0.1)
        self._run = self._hold = self._full_hold = self._unpredicted_frames = 0

    @property
    def noise_power(self) -> float:
        """The room's own noise, summed over a frame's spectrum."""
        return float(self._noise.sum())

    def expect_unpredicted_echo(self, seconds: float) -> None:
        """Expect echo as loud as the recent loudest for this long, and then its reverberation."""
        self._unpredicted = self._loudest / _MARGIN
        self._unpredicted_frames = round(seconds / FRAME_S)

    def shut(self) -> None:
        """Take the next frame for echo, however loud."""
        self._hold, self._run = 0, -_OPENING_FRAMES

    def is_open(self, left: Samples, echo: Samples, doubt: Samples, surprise: float, learn: bool) -> bool:
        """Take a frame's power spectra: after cancellation, of the predicted echo and of its likely error."""
        left, echo, doubt = np.add.reduceat((left, echo, doubt), self._edges, axis=1)
        if not self._noise[1]:
            self._left[:] = self._noise[:] = left
            if not left[1]:
                return False
        self._left += (left - self._left) / 4
        left_power = float(left[_SPEECH].sum())
        expected = self._expected(left, left_power, echo, doubt, surprise)
        # Under an echo, the least that is left may still be echo.
        expected_power = expected[_SPEECH].sum()
        rise = _NOISE_RISE if 4 * expected_power < self._left[_SPEECH].sum() else 1
        self._noise = np.minimum(self._noise * rise, self._left) + 1e-9
        noise = 1.5 * self._noise  # a minimum is under the mean
        negligible = 4 * expected_power < noise[_SPEECH].sum()
        self._comfort = noise if negligible else np.minimum(self._comfort, noise)
        if learn:
            self._learn_residue(left, noise)
        if negligible:
            self._tail.fill(0)
        excess = np.maximum(left - _MARGIN * (np.maximum(expected, self._tail) + noise), 0)
        hiss = excess[_HISS].sum() > _HISS_SHARE * left[_HISS].sum()
        self._count(float(excess[_SPEECH].sum()) / (left_power + 1e-12), hiss)
        return bool(self._hold or negligible)

    def _expected(
        self, left: Samples, left_power: float, echo: Samples, doubt: Samples, surprise: float
    ) -> Samples:
        """The echo that could be left in each band."""
        echo_power = float(echo[_SPEECH].sum())
        self._echo = np.maximum(echo + _SPREAD * echo_power, self._echo * _ECHO_FADE)
        self._loudest = max(echo_power, self._loudest * _LOUDEST_FADE)
        self._murmur = np.maximum(_MURMUR * self._echo, self._murmur * _MURMUR_FADE)
        expected: Samples = doubt + (self._residue + surprise) * self._echo + self._murmur
        if self._unpredicted_frames:
            self._unpredicted_frames -= 1
        else:
            self._unpredicted *= _UNPREDICTED_FADE
        expected += self._unpredicted
        # A hall rings on after the prediction has died, and what was echo a moment ago still is.
        self._tail *= _TAIL_FADE
        if not self._hold and echo_power < left_power:
            self._tail += (1 - _TAIL_FADE) * np.minimum(left, _MARGIN * expected)
        return expected

    def _learn_residue(self, left: Samples, noise: Samples) -> None:
        rise = _RESIDUE_RISE_WHILE_OPEN if self._hold else _RESIDUE_RISE
        change = np.where(left > self._residue * self._echo + noise, rise, _RESIDUE_FALL)
        np.multiply(self._residue, change, out=self._residue, where=self._echo > 10 * noise)
        np.minimum(np.maximum(self._residue, 0.003), 0.5, out=self._residue)

    def _count(self, share: float, hiss: bool) -> None:
        """Open, hold or close, given the share of this frame that stands clear."""
        heard = hiss or share > (_HOLDING_SHARE if self._hold else _OPENING_SHARE)
        self._run = self._run + 1 + (share > _SURE_SHARE) if heard else 0
        if heard and self._hold:
            self._hold = self._full_hold = min(self._full_hold + _HOLD_GROWTH, _HOLD_FRAMES)
        elif self._run >= _OPENING_FRAMES:
            self._hold = self._full_hold = _FIRST_HOLD_FRAMES
        elif self._hold:
            self._hold -= 1

    def comfort_noise(self) -> Samples:
        """A frame like the room's own noise. To a model, a step from silence to noise is like an onset."""
        spread = np.repeat(np.sqrt(self._comfort / self._widths), self._widths)
        spectrum = self._random.standard_normal(2 * len(spread)).view(np.complex128) * spread
        return np.fft.irfft(spectrum)[: self._frame].astype(np.float32)
