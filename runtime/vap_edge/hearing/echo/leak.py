"""Telling a loudspeaker that leaks into the microphone from a clean second channel."""

from vap_edge.hearing.echo.ceiling import EchoCeiling
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.search import AGENT_POWER, MAX_DELAY_S, Leak, LeakSearch, audible_power

# A sound's first searches come quickly, since a third of a second of it can be called an interruption.
_EARLY_S, _EARLY_INTERVAL_S, _LATER_INTERVAL_S, _CLEARED_INTERVAL_S = 0.8, 0.12, 0.24, 0.72
# An echo has shown some sign of itself by the first of these times. In a hall, proof can take the second.
_HINT_S, _DOUBT_S = 0.36, 1.5
# A sound that grows this much louder is a new one, such as an echo that arrives in a murmur of voices.
_NEW_SOUND = 10.0
# The agent's ordinary level, as a share of its loudest block's.
_ORDINARY = 0.25
# A clean record is not earned on the hiss of an idle player, and says nothing of a far louder agent.
_VOICE_POWER, _FAR_LOUDER = 1e-5, 100.0


class LeakDetector:
    """Compares levels on each block, and searches for the echo only while the microphone could hold one."""

    def __init__(self, history: History, sample_rate: int, block_s: float) -> None:
        self._block_s = block_s
        self._search = LeakSearch(history, sample_rate)
        self._ceiling = EchoCeiling(block_s)
        self.restart()

    def restart(self) -> None:
        self.cleared = False
        """The microphone has not repeated the agent at any delay."""
        self._found = False
        self._loudest_agent = self._cleared_up_to = self._agent_power = 0.0
        self._noise_power = 1.0
        self._since_agent_s = self._quiet_s = 0.0
        self._ceiling.restart()
        self._search.restart()
        self._end_sound()

    def lose_audio(self) -> None:
        self._ceiling.lose_audio()

    @property
    def maybe_echo(self) -> bool:
        """The microphone's sound is new, and may yet prove to be the agent's echo."""
        if self.cleared or not self.suspect_s:
            return False
        young = self._sound_s + 1e-6 < (
            _DOUBT_S if self._search.hinted or self._search.promising else _HINT_S
        )
        return young and self._ceiling.coupling * self._loudest_agent > self._sound_power / _NEW_SOUND

    def _end_sound(self) -> None:
        self.suspect_s = 0.0
        """For how long the microphone's present sound might have been an echo."""
        self._sound_s = self._sound_power = 0.0  # since it last grew much louder, and its power then
        self._search_at_s = _EARLY_INTERVAL_S
        self._search.forget()

    def hear(self, user_power: float, agent_power: float, explained: bool) -> Leak | None:
        """Take the mean squares of the history's newest block, and whether a known echo is in it."""
        self._follow_levels(user_power, agent_power)
        if not self._agent_power or user_power < max(audible_power(self._agent_power), 2 * self._noise_power):
            self._quiet_s += self._block_s
            if not self.suspect_s:
                return None
            if self._quiet_s > 2 * _EARLY_INTERVAL_S:
                self._end_sound()
                return None
        else:
            self._quiet_s = 0.0
        if user_power > _NEW_SOUND * self._sound_power:
            self._sound_s, self._sound_power = 0.0, user_power
            self._search_at_s = min(self._search_at_s, self.suspect_s + _EARLY_INTERVAL_S)
        self.suspect_s += self._block_s
        self._sound_s += self._block_s
        if explained or self.suspect_s + 1e-6 < self._search_at_s:
            return None
        settled = self.cleared or self._found
        leak = self._search.look(settled or self._sound_s > _DOUBT_S, self.cleared)
        self._search_at_s = self.suspect_s + self._interval_s(settled)
        self._found = self._found or leak is not None
        return leak

    def _interval_s(self, settled: bool) -> float:
        if self._search.promising or (self._sound_s < _EARLY_S and not settled):
            return _EARLY_INTERVAL_S
        return _CLEARED_INTERVAL_S if self.cleared and self.suspect_s > _EARLY_S / 2 else _LATER_INTERVAL_S

    def _follow_levels(self, user_power: float, agent_power: float) -> None:
        self._since_agent_s += self._block_s
        # The loudest that the agent has been lately: its echo may come at any time within the longest delay.
        if agent_power > AGENT_POWER:
            self._agent_power = max(agent_power, self._agent_power * (1 - self._block_s))
            self._since_agent_s = 0.0
            if agent_power > self._loudest_agent:
                self._loudest_agent = agent_power
                if self.cleared and agent_power > self._cleared_up_to:
                    self.cleared = False
                    self._ceiling.lose_audio()
        elif self._since_agent_s > MAX_DELAY_S:
            self._agent_power = 0.0
        self._noise_power = min(self._noise_power * (1 + self._block_s / 2) + 1e-10, user_power)
        if self.cleared or self._found:
            return
        self._ceiling.hear(user_power, agent_power)
        ordinary = _ORDINARY * self._loudest_agent
        if self._loudest_agent > _VOICE_POWER:
            self.cleared = self._ceiling.coupling * ordinary < max(audible_power(ordinary), self._noise_power)
            self._cleared_up_to = _FAR_LOUDER * self._loudest_agent
