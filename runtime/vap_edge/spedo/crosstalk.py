"""Whose voice it is, when each microphone also hears the neighbours.

Two voices at once are each the louder in some bands of their own microphone, and a neighbour's voice is the
louder in almost none. That holds once the microphones' gains are known, so those are learned as people talk.
"""

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.samples import Samples
from vap_edge.spedo.contexts import Floats

Flags = NDArray[np.bool_]

_BAND_EDGES_HZ = np.geomspace(150, 5000, 17)
_TINY = 1e-12
# Counted in blocks of 40 ms.
_RINGING = 0.65  # a band's power lives on in the room, and so in the other microphones
_RECENT_BLOCKS = 8
_LINGER_BLOCKS = 5
_ONSET_BLOCKS = 4
_LESSON_BLOCKS = 10
_FLOOR_RISE_DB = 0.05
_FORGETTING_DB = 0.02  # for each lesson

_MARGIN = 2.0
_ONSET = 10.0
_OWN_SHARE = 0.45
_SILENT_DB = -100.0
_LEAST_COUPLING_DB = 5.0


def _decibels(power: Floats) -> Floats:
    return 10 * np.log10(power + _TINY)


class Balance:
    """How much louder each microphone is than each other, for the same sound.

    The noise in the room gives a first guess. Speech corrects it: the difference between two microphones is
    highest while one's owner talks and lowest while the other's does, and the truth lies well between.
    """

    def __init__(self, microphones: int) -> None:
        self._floors_db = np.full(microphones, np.inf)
        self._energy = np.zeros((microphones, microphones))
        self._blocks = 0
        self._highest_db = np.full((microphones, microphones), -np.inf)
        self.ratios = np.ones((microphones, microphones))
        """[i, j]: what microphone j's power is multiplied by, to compare it with i's."""

    def hear_noise(self, power: Floats) -> None:
        self._floors_db = np.minimum(_decibels(power), self._floors_db + _FLOOR_RISE_DB)
        self._settle()

    def hear_speech(self, power: Floats, voiced: Flags) -> None:
        # One block's difference swings with the room's echoes, so a lesson sums several.
        self._energy += power[:, None] * (voiced[:, None] & voiced)
        self._blocks += 1
        if self._blocks < _LESSON_BLOCKS:
            return
        heard = (self._energy > 0) & (self._energy.T > 0)
        difference, highest = _decibels(self._energy) - _decibels(self._energy.T), self._highest_db
        known = np.where(np.isfinite(highest), highest, difference)
        moved = np.maximum((known + difference) / 2, known - _FORGETTING_DB)
        self._highest_db = np.where(heard, moved, highest)
        self._energy.fill(0)
        self._blocks = 0
        self._settle()

    def _settle(self) -> None:
        # Digital silence, as from a noise gate, says nothing of the gain.
        audible = (self._floors_db > _SILENT_DB) & (self._floors_db < np.inf)
        floors = np.where(audible, self._floors_db, 0.0)
        guess = (floors[:, None] - floors) * (audible[:, None] & audible)
        highest = np.where(np.isfinite(self._highest_db), self._highest_db, 0.0)
        lowest = -highest.T
        spread = highest - lowest
        margin = np.maximum(0.4 * spread, _LEAST_COUPLING_DB)
        corrected = np.minimum(np.maximum(guess, lowest + margin), highest - margin)
        self.ratios = 10 ** (np.where(spread > 2 * _LEAST_COUPLING_DB, corrected, guess) / 10)


class CrossTalk:
    def __init__(self, microphones: int, block_samples: int, sample_rate: int) -> None:
        self._microphones = microphones
        # The scale gives powers in dBFS, near enough.
        self._window = np.hanning(block_samples) * 2 / block_samples
        self._edges = np.round(_BAND_EDGES_HZ * block_samples / sample_rate).astype(np.int64)
        self._others = ~np.eye(microphones, dtype=bool)
        self.reset()

    def reset(self) -> None:
        self._balance = Balance(self._microphones)
        self._ringing = np.zeros((self._microphones, len(self._edges) - 1))
        self._since_voiced = np.full(self._microphones, _RECENT_BLOCKS)
        self._since_own = np.full(self._microphones, _LINGER_BLOCKS)
        self._leads = np.zeros(self._microphones, bool)

    def owners(self, block: Samples, voiced: Flags) -> Flags:
        """Of the microphones that hold a voice in this [microphones, n] block, those whose own it is."""
        spectrum = np.fft.rfft(block * self._window)
        bands = np.add.reduceat(spectrum.real**2 + spectrum.imag**2, self._edges, axis=1)[:, :-1]
        power = bands.sum(axis=1)
        loud = power.sum() > self._ringing.sum() * _RINGING / 2
        # A voice may be noticed later in a quiet microphone, so any new sound is briefly a rival.
        risen = power > _ONSET * self._ringing.sum(axis=1)
        self._since_voiced[risen] = np.minimum(self._since_voiced[risen], _RECENT_BLOCKS - _ONSET_BLOCKS - 1)
        self._ringing = np.maximum(bands, self._ringing * _RINGING)
        self._since_voiced = np.where(voiced, 0, self._since_voiced + 1)
        self._since_own += 1
        recent = self._since_voiced < _RECENT_BLOCKS
        if not voiced.any():
            if not recent.any():
                self._balance.hear_noise(power)
            return voiced
        if loud:  # a fading echo is as loud everywhere, whoever spoke
            self._balance.hear_speech(power, voiced)

        # [i, j, band]: microphone j's sound, on the scale of i's.
        rivals = (self._balance.ratios * (self._others & recent))[:, :, None] * self._ringing
        leading = (bands * (bands > _MARGIN * rivals.max(axis=1))).sum(axis=1)
        led, self._leads = self._leads, voiced & (leading > _OWN_SHARE * power)
        lingering = voiced & (self._since_own <= _LINGER_BLOCKS)
        lead = self._ringing.sum(axis=1) / (rivals.sum(axis=2).max(axis=1) + _TINY) * recent
        loudest = voiced & (np.arange(len(lead)) == lead.argmax())
        # A second voice must lead twice running to begin, since an echo can do so once by chance.
        own = self._leads & (led | lingering | loudest)
        if not own.any():  # one voice, as loud everywhere: it stays with whoever had it
            own = lingering if lingering.any() else loudest
        self._since_own[own] = 0
        return own | lingering
