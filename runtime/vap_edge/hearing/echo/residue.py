"""How much echo can be left after the filter. Spectra here are powers in the gate's bands."""

from typing import NamedTuple

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.room import FRAME_S

# Where each band starts, in bins of 25 Hz. Those from 100 Hz up are listened to, and an /s/ is in the last.
EDGES = np.array([0, 4, 10, 16, 22, 28, 36, 44, 54, 66, 80, 96, 116, 138, 160, 200, 250])
SPEECH, HISS = slice(1, None), slice(13, None)
MARGIN = 4.0
"""What is left may be this many times what is expected."""


def _per_frame(db_per_s: float) -> float:
    return float(10 ** (db_per_s * FRAME_S / 10))


# Some of the echo's power is in every band, and a codec replaces a hiss with one of its own.
_SPREAD, _HISS_SHARE = 0.002, 0.3
_ECHO_FADE, _DRIVE_FADE, _LOUDEST_FADE = _per_frame(-120), _per_frame(-75), _per_frame(-0.5)
# Faint reflections come back after the filter has ended, and a model hears them as a whisper.
_MURMUR, _MURMUR_FADE = 0.003, _per_frame(-5)
_TAIL_FADE, _UNPREDICTED_FADE = _per_frame(-15), _per_frame(-25)
# A person's voice must not be learnt, so nothing rises fast while one is heard.
_SHARE_RISE, _DISTORTION_RISE, _RISE_WHILE_OPEN = _per_frame(20), _per_frame(90), _per_frame(2.5)
_FALL = _per_frame(-5)
# The filter overstates its own error, which would hide a word over its first reply.
_DOUBT_SHARE = 0.5
_LEAST_SHARE, _MOST_SHARE, _LEAST_DISTORTION = 0.003, 0.5, 1e-4


class Cancelled(NamedTuple):
    """One frame's power spectra, and what the canceller makes of them."""

    left: Samples
    echo: Samples
    doubt: Samples
    """The likely error of `echo`, the prediction."""
    drive: float
    """The energy of the reference that is now being heard."""
    surprise: float
    """From 0 to 1: how far the echo is from its prediction."""
    typical: bool
    """Whether the frame may be learnt from."""


class Residue:
    def __init__(self, bands: int) -> None:
        self._echo, self._murmur, self._tail, self._hiss_share = np.zeros((4, bands), np.float32)
        self._hiss_share[HISS] = _HISS_SHARE
        # The share of the echo that no linear filter removes: clock drift, compression, a moving robot.
        self._share = np.full(bands, 0.03, np.float32)
        # An overdriven loudspeaker makes harmonics even of notes too low for it to play.
        self._distortion = np.full(bands, 10 * _LEAST_DISTORTION)
        self._drive = self._loudest_drive = self._loudest = self._unpredicted = 0.0
        self._unpredicted_frames = 0

    def expect_unpredicted_echo(self, seconds: float) -> None:
        """Expect echo as loud as the recent loudest for this long, and then its reverberation."""
        self._unpredicted = self._loudest / MARGIN
        self._unpredicted_frames = round(seconds / FRAME_S)

    def expected(self, frame: Cancelled) -> Samples:
        echo_power = float(frame.echo[SPEECH].sum())
        self._echo = np.maximum(frame.echo + _SPREAD * echo_power, self._echo * _ECHO_FADE)
        self._murmur = np.maximum(_MURMUR * self._echo, self._murmur * _MURMUR_FADE)
        self._drive = max(frame.drive, self._drive * _DRIVE_FADE)
        self._loudest = max(echo_power, self._loudest * _LOUDEST_FADE)
        self._loudest_drive = max(frame.drive, self._loudest_drive * _LOUDEST_FADE)
        expected: Samples = (
            _DOUBT_SHARE * frame.doubt + (self._share + frame.surprise) * self._echo + self._murmur
        )
        expected += self._hiss_share * frame.echo + self._distortion * self._drive
        if self._unpredicted_frames:
            self._unpredicted_frames -= 1
        else:
            self._unpredicted *= _UNPREDICTED_FADE
        if self._unpredicted:
            expected += self._unpredicted
        return expected

    def with_tail(self, frame: Cancelled, expected: Samples, is_open: bool) -> Samples:
        """A hall rings on after the prediction has died, and what was echo a moment ago still is."""
        self._tail *= _TAIL_FADE
        expected = np.maximum(expected, self._tail)
        if not is_open and self._drive < self._loudest_drive / 1000:
            self._tail += (1 - _TAIL_FADE) * np.minimum(frame.left, 2 * expected)
        return expected

    def learn(self, frame: Cancelled, expected: Samples, noise: Samples, is_open: bool) -> None:
        over_noise = frame.left - noise
        rise = _RISE_WHILE_OPEN if is_open else _SHARE_RISE
        change = np.where(over_noise > self._share * self._echo, rise, _FALL)
        np.multiply(self._share, change, out=self._share, where=self._echo > 10 * noise)
        np.minimum(np.maximum(self._share, _LEAST_SHARE), _MOST_SHARE, out=self._share)
        if frame.drive > self._loudest_drive / 20:
            rise = _RISE_WHILE_OPEN if is_open else _DISTORTION_RISE
            change = np.where(over_noise > expected, rise, _FALL)
            np.maximum(self._distortion * change, _LEAST_DISTORTION, out=self._distortion)
