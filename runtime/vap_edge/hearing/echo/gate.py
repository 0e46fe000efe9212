"""Deciding whether what is left after cancellation is a person, or only more echo."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.residue import EDGES, HISS, MARGIN, SPEECH, Cancelled, Residue
from vap_edge.hearing.echo.room import FRAME_S

# The share of a frame's power that must stand clear of that margin, or of its hiss alone.
_SURE_SHARE, _OPENING_SHARE, _HOLDING_SHARE, _HISS_SHARE = 0.8, 0.4, 0.15, 0.7
_OPENING_FRAMES = 2
# A blip is let through for too short a time to be a word. The hold grows with each frame that is heard.
_FIRST_HOLD_FRAMES, _HOLD_GROWTH, _HOLD_FRAMES = 3, 2, 12
_QUIET_ROOM_POWER = 10 ** (-66 / 10)
_NOISE_RISE = 10 ** (3 * FRAME_S / 10)


class ResidualGate:
    """Opens where the microphone holds much more than the echo and the noise can account for."""

    def __init__(self, frame: int) -> None:
        self._frame = frame
        self._edges = EDGES[frame >= EDGES]
        self._widths = np.diff(self._edges, append=frame + 1)
        self._random = np.random.default_rng(0)
        self.residue = Residue(len(self._edges))
        self._left: Samples = np.zeros(len(self._edges), np.float32)
        self._noise: Samples = np.zeros(len(self._edges), np.float32)
        self._comfort: Samples = (_QUIET_ROOM_POWER * frame * self._widths).astype(np.float32)
        self._run = self._hold = self._full_hold = 0

    @property
    def noise_power(self) -> float:
        """The room's own noise, summed over a frame's spectrum."""
        return float(self._noise.sum())

    @property
    def holding(self) -> bool:
        """Whether it is open on a sound, and not merely because the echo has faded."""
        return self._hold > 0

    @property
    def hears_person(self) -> bool:
        """Whether it is open on more than a blip."""
        return self._hold > 0 and self._full_hold == _HOLD_FRAMES

    def shut(self) -> None:
        """Take the next frame for echo, however loud."""
        self._hold, self._run = 0, -_OPENING_FRAMES

    def is_open(self, frame: Cancelled) -> bool:
        left, echo, doubt = np.add.reduceat(frame[:3], self._edges, axis=1)
        frame = Cancelled(left, echo, doubt, frame.drive, frame.surprise, frame.typical)
        if not self._noise[1]:
            self._left[:] = self._noise[:] = left
            if not left[1]:
                return False
        self._left += (left - self._left) / 4
        expected = self.residue.expected(frame)
        # Under an echo, the least that is left may still be echo.
        expected_power = expected[SPEECH].sum()
        rise = _NOISE_RISE if 4 * expected_power < self._left[SPEECH].sum() else 1
        self._noise = np.minimum(self._noise * rise, self._left) + 1e-9
        noise: Samples = np.float32(1.5) * self._noise  # a minimum is under the mean
        negligible = 4 * expected_power < noise[SPEECH].sum()
        self._comfort = noise if negligible else np.minimum(self._comfort, noise)
        if not negligible:
            if frame.typical:
                self.residue.learn(frame, expected, noise, self._hold > 0)
            expected = self.residue.with_tail(frame, expected, self._hold > 0)
        excess = np.maximum(left - MARGIN * (expected + noise), 0)
        share = float(excess[SPEECH].sum()) / (float(left[SPEECH].sum()) + 1e-12)
        self._count(share, share > 0 and excess[HISS].sum() > _HISS_SHARE * left[HISS].sum())
        return bool(self._hold or negligible)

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
