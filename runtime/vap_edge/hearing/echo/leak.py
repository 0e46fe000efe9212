"""Telling a loudspeaker that leaks into the microphone from a clean second channel."""

from collections import deque
from typing import NamedTuple

import numpy as np

from vap_edge.audio.samples import Samples, Spectrum
from vap_edge.hearing.echo.history import History

MAX_DELAY_S = 0.6
MAX_ADVANCE_S = 0.12
"""How far the reference may trail its own echo."""

# Cross-talk between headsets is both faint and far under its source. An echo need be only one of them.
_FAINT_POWER = 10 ** (-55 / 10)
FAR_UNDER = 10 ** (-17 / 10)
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
_MEMORY = 0.6
# The correlation's peak, in standard deviations. Two voices at one pitch can reach it too, for a while,
# so it takes more to overturn a microphone's clean record.
_MIN_PEAK, _MIN_PEAK_ONCE_CLEARED = 6.5, 9.5
# But an echo repeats every strong partial of the agent, and another voice leaves holes where they should be.
_TAPER = np.hanning(2 * _PIECE).astype(np.float32)
_SPEECH_BINS = slice(6, 230)
_DEEPEST_HOLE_DB, _USUAL_HOLE_DB, _PEAK_PER_DB = -28.0, -20.0, 0.4
# Two of the last few searches must agree on the delay.
_AGREEMENT_S, _SEARCHES_KEPT = 0.025, 3
# In a hall, proof can take this long.
_DOUBT_S = 1.5


class Leak(NamedTuple):
    delay_s: float
    """From the reference to its echo. Negative where the reference arrives late."""
    coupling: float
    """The echo's power over the reference's."""


def _audible_power(agent_power: float) -> float:
    """The least power in the microphone that is worth cancelling."""
    return max(min(_FAINT_POWER, agent_power * FAR_UNDER), _INAUDIBLE_POWER)


def _quantile(values: Samples, share: float) -> float:
    """NumPy's own takes ten times as long, and imports much when it is first called."""
    return float(np.sort(values, axis=None)[int(share * values.size)])


def _spectrum(signal: Samples) -> Spectrum:
    # An abrupt edge has every frequency, and would correlate with any onset.
    signal[:_PIECE] *= _EDGE
    signal[-_PIECE:] *= _EDGE[::-1]
    return np.fft.rfft(signal, _SPAN)


def _weigh(user: Samples, agent: Samples, delay: int, clearance: float, rate: float) -> Leak | None:
    """Is a peak that clears the bar by this much really the agent's echo, and is it loud enough to matter?"""
    count = _WINDOW + min(delay, 0)
    pair = np.stack([user[:count], agent[_SPAN - _WINDOW - delay :][:count]])
    frames = np.lib.stride_tricks.sliding_window_view(pair, len(_TAPER), axis=1)[:, :: _PIECE // 2] * _TAPER
    heard, played = np.abs(np.fft.rfft(frames)[..., _SPEECH_BINS]) ** 2 * (
        2 / len(_TAPER) / _TAPER.dot(_TAPER)
    )
    powers = played.sum(axis=1)
    if powers.max() < _AGENT_POWER:
        return None
    loud = powers > powers.max() / 30
    heard, played, powers = heard[loud] + 1e-20, played[loud], powers[loud]
    strong = played >= _quantile(played, 0.85)
    hole_db = 10 * np.log10(_quantile(heard[strong] / played[strong], 0.1) * powers.sum() / heard.sum())
    if hole_db < _DEEPEST_HOLE_DB or clearance < _PEAK_PER_DB * (_USUAL_HOLE_DB - hole_db):
        return None
    # A user who talks at the same time can only raise the ratio, so the lower ones are the echo's.
    coupling = _quantile(heard.sum(axis=1) / powers, 0.3)
    agent_power = float(powers.mean())
    # A faint, late copy of the microphone is the user's voice in the agent's channel.
    reversed_leak = delay <= 0 and coupling > 4
    if reversed_leak or coupling * agent_power < _audible_power(agent_power):
        return None
    return Leak(delay / rate, coupling)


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
        self._noise_power = 1.0
        self._agent_s = self._since_agent_s = self._quiet_s = self._unechoed_s = 0.0
        self._forget_search()

    @property
    def maybe_echo(self) -> bool:
        """The microphone's sound began with the agent's very first words, and may yet prove to be them."""
        return (
            0 < self.suspect_s < _DOUBT_S
            and not self.cleared
            and self._agent_s - self.suspect_s < MAX_DELAY_S
        )

    def _forget_search(self) -> None:
        self._search_at_s = _EARLY_INTERVAL_S
        self._cross: Spectrum | float = 0.0
        self._candidates_s: deque[float | None] = deque(maxlen=_SEARCHES_KEPT - 1)

    def hear(self, user_power: float, agent_power: float) -> Leak | None:
        """Take the mean squares of the block that has just been added to the history."""
        self._since_agent_s += self._block_s
        # The loudest that the agent has been lately: its echo may come at any time within the longest delay.
        if agent_power > _AGENT_POWER:
            self._agent_power = max(agent_power, self._agent_power * (1 - self._block_s))
            self._since_agent_s = 0.0
            self._agent_s += self._block_s
        elif self._since_agent_s > MAX_DELAY_S:
            self._agent_power = 0.0
        self._noise_power = min(self._noise_power * (1 + self._block_s / 2) + 1e-10, user_power)
        if not self._agent_power or user_power < max(
            _audible_power(self._agent_power), 2 * self._noise_power
        ):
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
        urgent = self.suspect_s < _EARLY_S or any(self._candidates_s)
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
        height = abs(float(correlation[peak])) / (float(correlation.std()) + 1e-12)
        clearance = height - (_MIN_PEAK_ONCE_CLEARED if self.cleared else _MIN_PEAK)
        leak = _weigh(user, agent, peak - advance, clearance, self._rate) if clearance > 0 else None
        agreed = leak is not None and any(
            earlier_s is not None and abs(leak.delay_s - earlier_s) <= _AGREEMENT_S
            for earlier_s in self._candidates_s
        )
        self._candidates_s.append(None if leak is None else leak.delay_s)
        return leak if agreed else None

    def _decimated(self, signal: Samples) -> Samples:
        total = signal[:: self._stride]
        for offset in range(1, self._stride):
            total = total + signal[offset :: self._stride]
        return total * np.float32(1 / self._stride)
