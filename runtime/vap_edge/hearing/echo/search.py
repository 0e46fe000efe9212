"""Looking for a copy of the agent's audio in the microphone."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from vap_edge.audio.samples import Samples, Spectrum
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.likeness import compare

MAX_DELAY_S = 3.2
MAX_ADVANCE_S = 0.12
"""How far the reference may trail its own echo."""

# Cross-talk between headsets is both faint and far under its source. An echo need be only one of them.
_FAINT_POWER = 10 ** (-55 / 10)
FAR_UNDER = 10 ** (-17 / 10)
_INAUDIBLE_POWER = 10 ** (-66 / 10)
AGENT_POWER = 10 ** (-58 / 10)

# The search runs at about 8 kHz, on 0.4 s of the microphone and 1 s of the reference at a time.
_SEARCH_RATE = 8_000
_SPAN = 8192
_WINDOW = 3072
_PIECE = 256
_EDGE = np.linspace(0, 1, _PIECE, dtype=np.float32)
_MEMORY = 0.6
# A peak is weighed if it stands this many standard deviations high.
_MIN_PEAK = 5.5
_NEIGHBOURS = 400
# In log odds. Looks that agree add up, and it takes more to overturn a microphone's clean record.
_HINT_ODDS, _LEAK_ODDS, _LEAK_ODDS_ONCE_CLEARED = -1.5, -0.5, 2.5
_PROOF_ODDS, _PROOF_ODDS_ALONE = 4.75, 8.5
_AGREEMENT_S, _LOOKS_KEPT = 0.04, 4


class Leak(NamedTuple):
    delay_s: float
    """From the reference to its echo. Negative where the reference arrives late."""
    coupling: float
    """The echo's power over the reference's."""


def audible_power(agent_power: float) -> float:
    """The least power in the microphone that is worth cancelling."""
    return max(min(_FAINT_POWER, agent_power * FAR_UNDER), _INAUDIBLE_POWER)


def _spectrum(signal: Samples) -> Spectrum:
    # An abrupt edge has every frequency, and would correlate with any onset.
    signal[:_PIECE] *= _EDGE
    signal[-_PIECE:] *= _EDGE[::-1]
    return np.fft.rfft(signal, _SPAN)


class _Stretch:
    """What has been seen at the delays that one span of the reference covers, from `ago` samples up."""

    def __init__(self, ago: int) -> None:
        self.ago = ago
        self.cross: Spectrum | float = 0.0
        self.candidates: deque[tuple[float, float] | None] = deque(maxlen=_LOOKS_KEPT)
        """From the last looks: the delay in seconds, and the odds over the bar."""

    @property
    def promising(self) -> bool:
        return any(self.candidates)


class LeakSearch:
    """Cross-correlation with every frequency weighted alike, in which only a true copy makes a peak."""

    def __init__(self, history: History, sample_rate: int) -> None:
        self._history = history
        self._stride = max(sample_rate // _SEARCH_RATE, 1)
        self._rate = sample_rate / self._stride
        agos = range(0, math.ceil(MAX_DELAY_S * self._rate), _SPAN - _WINDOW)
        self._stretches = [_Stretch(ago) for ago in agos]
        self.restart()

    @property
    def promising(self) -> bool:
        """Whether one more look could prove a leak."""
        return any(stretch.promising for stretch in self._stretches)

    def restart(self) -> None:
        self._turn = 0
        self.forget()

    def forget(self) -> None:
        """The microphone's sound has ended."""
        self.hinted = False
        """The last look saw something like an echo."""
        for stretch in self._stretches:
            stretch.cross = 0.0
            stretch.candidates.clear()

    def look(self, settled: bool, cleared: bool) -> Leak | None:
        """Once the verdict is `settled`, the delays take turns, so that a look costs little."""
        user = self._decimated(self._history.last(_WINDOW * self._stride)[0])
        heard = _spectrum(user.copy()).astype(np.complex64, copy=False)
        bar = _LEAK_ODDS_ONCE_CLEARED if cleared else _LEAK_ODDS
        stretches = []
        for stretch in self._stretches:
            if self._holds_agent(stretch):
                stretches.append(stretch)
            else:
                stretch.candidates.clear()
        if settled and stretches:
            self._turn += 1
            in_turn = stretches[0 if self._turn % 2 else self._turn // 2 % len(stretches)]
            stretches = [stretch for stretch in stretches if stretch.promising] or [in_turn]
        self.hinted = False
        found = [result for stretch in stretches if (result := self._look_in(stretch, user, heard, bar))]
        return max(found)[1] if found else None

    def _reference(self, stretch: _Stretch) -> Samples:
        return self._history.last(_SPAN * self._stride, stretch.ago * self._stride)[1]

    def _holds_agent(self, stretch: _Stretch) -> bool:
        return bool(self._reference(stretch)[:: 8 * self._stride].max() ** 2 > AGENT_POWER)

    def _look_in(
        self, stretch: _Stretch, user: Samples, heard: Spectrum, bar: float
    ) -> tuple[float, Leak] | None:
        """A proven leak, after its log odds."""
        agent = self._decimated(self._reference(stretch))
        cross = heard * _spectrum(agent.copy()).conj()
        cross *= 1 / (np.abs(cross) + 1e-12)
        cross += _MEMORY * stretch.cross
        stretch.cross = cross
        # The user's window starts at 0, so a delay of 0 is at index `_WINDOW`, counted round the circle.
        advance = 0 if stretch.ago else round(MAX_ADVANCE_S * self._rate)
        correlation = np.fft.irfft(cross)[_WINDOW - advance :]
        peak = int(np.abs(correlation).argmax())
        height, delay = abs(float(correlation[peak])), peak - advance
        earlier = [candidate for candidate in stretch.candidates if candidate]
        stretch.candidates.append(None)
        if height <= _MIN_PEAK * correlation.std():
            return None
        sharpness = height / float(correlation[max(peak - _NEIGHBOURS, 0) : peak + _NEIGHBOURS].std())
        count = _WINDOW + min(delay, 0)
        odds, coupling, played = compare(user[:count], agent[_SPAN - _WINDOW - delay :][:count], sharpness)
        delay_s = (stretch.ago + delay) / self._rate
        # A faint, late copy of the microphone is the user's voice in the agent's channel.
        reversed_leak = delay_s <= 0 and coupling > 4
        if reversed_leak or played < AGENT_POWER or coupling * played < audible_power(played):
            return None
        self.hinted = self.hinted or odds > _HINT_ODDS
        if odds < bar:
            return None
        odds -= bar
        stretch.candidates[-1] = delay_s, odds
        agreeing = [more for earlier_s, more in earlier if abs(delay_s - earlier_s) <= _AGREEMENT_S]
        proven = odds + sum(agreeing) > (_PROOF_ODDS if agreeing else _PROOF_ODDS_ALONE)
        return (odds, Leak(delay_s, coupling)) if proven else None

    def _decimated(self, signal: Samples) -> Samples:
        total = signal[:: self._stride]
        for offset in range(1, self._stride):
            total = total + signal[offset :: self._stride]
        return total * np.float32(1 / self._stride)
