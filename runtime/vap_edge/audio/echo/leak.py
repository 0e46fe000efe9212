"""Telling a loudspeaker that leaks into the microphone from a clean second channel."""

from typing import NamedTuple

import numpy as np

from vap_edge.audio.echo.history import History
from vap_edge.audio.samples import Samples, Spectrum

MAX_DELAY_S = 0.6
MAX_ADVANCE_S = 0.12
"""How far the reference may trail its own echo."""

# Cross-talk between headsets is both faint and far under its source. An echo need be only one of them.
_FAINT_POWER = 10 ** (-55 / 10)
_FAR_UNDER = 10 ** (-17 / 10)
_INAUDIBLE_POWER = 10 ** (-66 / 10)
_AGENT_POWER = 10 ** (-58 / 10)

# The search runs at about 8 kHz, on 0.4 s of the microphone and 1 s of the reference.
_SEARCH_RATE = 8_000
_SPAN = 8192
_WINDOW = 3072
_PIECE = 256
_EDGE = np.linspace(0, 1, _PIECE, dtype=np.float32)
# A sound's first searches come quickly, since 0.6 s of it can be called an interruption.
_EARLY_S, _EARLY_INTERVAL_S, _LATER_INTERVAL_S = 0.8, 0.12, 0.24
# The correlation's peak, in standard deviations. Two searches in a row must agree on where it is.
_MIN_PEAK = 6.5
_AGREEMENT_S = 0.025
_MEMORY = 0.6


class Leak(NamedTuple):
    delay_s: float
    """From the reference to its echo. Negative where the reference arrives late."""
    coupling: float
    """The echo's power over the reference's."""


def audible_echo_power(agent_power: float) -> float:
    """The least power in the microphone that is worth cancelling."""
    return max(min(_FAINT_POWER, agent_power * _FAR_UNDER), _INAUDIBLE_POWER)


def _spectrum(signal: Samples) -> Spectrum:
    # An abrupt edge has every frequency, and would correlate with any onset.
    signal[:_PIECE] *= _EDGE
    signal[-_PIECE:] *= _EDGE[::-1]
    return np.fft.rfft(signal, _SPAN)


class LeakDetector:
    """Compares levels on each block, and searches for the echo only while the microphone could hold one."""

    def __init__(self, history: History, sample_rate: int, block_s: float) -> None:
        self._history = history
        self._block_s = block_s
        self._stride = max(sample_rate // _SEARCH_RATE, 1)
        self._rate = sample_rate / self._stride
        self.reset()

    def reset(self) -> None:
        self.cleared = False
        """The agent has been heard at length, and the microphone has not repeated it."""
        self.suspect_s = 0.0
        """For how long the microphone's present sound might have been an echo."""
        self._agent_power = 0.0
        self._since_agent_s = self._quiet_s = self._unechoed_s = 0.0
        self._forget_search()

    def _forget_search(self) -> None:
        self._search_at_s = _EARLY_INTERVAL_S
        self._cross: Spectrum | float = 0.0
        self._candidate_s: float | None = None

    def hear(self, user_power: float, agent_power: float) -> Leak | None:
        """Take the mean squares of the block that has just been added to the history."""
        self._since_agent_s += self._block_s
        # The loudest that the agent has been lately: its echo may come at any time within the longest delay.
        if agent_power > _AGENT_POWER:
            self._agent_power = max(agent_power, self._agent_power * (1 - self._block_s))
            self._since_agent_s = 0.0
        elif self._since_agent_s > MAX_DELAY_S:
            self._agent_power = 0.0
        if not self._agent_power or user_power < audible_echo_power(self._agent_power):
            self._quiet_s += self._block_s
            if self._agent_power and not self._since_agent_s:
                self._unechoed_s += self._block_s
                self.cleared = self.cleared or self._unechoed_s > MAX_DELAY_S
            if not self.suspect_s:
                return None
            if self._quiet_s > 2 * _EARLY_INTERVAL_S:
                self.suspect_s = 0.0
                self._forget_search()
                return None
        else:
            self._quiet_s = self._unechoed_s = 0.0
        self.suspect_s += self._block_s
        if self.suspect_s + 1e-6 < self._search_at_s:
            return None
        urgent = self.suspect_s < _EARLY_S or self._candidate_s is not None
        self._search_at_s = self.suspect_s + (_EARLY_INTERVAL_S if urgent else _LATER_INTERVAL_S)
        return self._search()

    def _search(self) -> Leak | None:
        """Cross-correlation with every frequency weighted alike, in which only a true copy makes a peak."""
        both = self._history.last(_SPAN * self._stride)
        user = self._decimated(both[0, -_WINDOW * self._stride :])
        agent = self._decimated(both[1])
        cross = _spectrum(user.copy()) * _spectrum(agent.copy()).conj()
        cross *= 1 / (np.abs(cross) + 1e-12)
        self._cross = cross = cross + _MEMORY * self._cross
        # The user's window starts at 0, so a delay of 0 is at index `_WINDOW`, counted round the circle.
        advance = round(MAX_ADVANCE_S * self._rate)
        correlation = np.fft.irfft(cross)[_WINDOW - advance :]
        peak = int(np.abs(correlation).argmax())
        earlier_s, self._candidate_s = self._candidate_s, None
        if correlation[peak] ** 2 * len(correlation) <= _MIN_PEAK**2 * correlation.dot(correlation):
            return None
        delay = peak - advance
        self._candidate_s = delay_s = delay / self._rate
        if earlier_s is None or abs(delay_s - earlier_s) > _AGREEMENT_S:
            return None
        return self._weigh(user, agent, delay)

    def _decimated(self, signal: Samples) -> Samples:
        total = signal[:: self._stride]
        for offset in range(1, self._stride):
            total = total + signal[offset :: self._stride]
        return total

    def _weigh(self, user: Samples, agent: Samples, delay: int) -> Leak | None:
        """The copy is real, but is it loud enough to matter, and is it the agent's voice?"""
        count = (_WINDOW + min(delay, 0)) // _PIECE * _PIECE
        start = _SPAN - _WINDOW - delay
        pieces = np.stack([user[:count], agent[start : start + count]]).reshape(2, -1, _PIECE)
        heard, played = pieces.var(axis=2) / self._stride**2
        if played.max() < _AGENT_POWER:
            return None
        loud = played > played.max() / 10
        # A user who talks at the same time can only raise the ratio, so the lower ones are the echo's.
        coupling = float(np.sort(heard[loud] / played[loud])[loud.sum() // 3])
        agent_power = float(played[loud].mean())
        # A faint, late copy of the microphone is the user's voice in the agent's channel.
        reversed_leak = delay <= 0 and coupling > 4
        if reversed_leak or coupling * agent_power < audible_echo_power(agent_power):
            return None
        return Leak(delay / self._rate, coupling)
