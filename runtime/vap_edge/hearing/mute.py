"""When a microphone can't be believed, because it may be hearing an echo that is not being cancelled."""

from vap_edge.hearing.heard import Heard

# An echo arrives within this time, so a microphone that hears nobody for as long has none to wait for.
_MAX_DELAY_S = 1.15
_ASSUMED_DELAY_S = 0.25
_MODEL_LAG_S = 0.06
# Once the agent's last word has arrived, its tail has no pause this long, and is over within the longer time.
_PAUSE_S, _TAIL_S = 0.16, 0.9
_EARLIEST_PAUSE_S = 0.32
# A reply has no pause this long, however late its echo seemed to be.
_LONG_PAUSE_S = 0.64
# A tail only fades, so a sound that stands this far over its quietest moment is somebody's answer.
_ONSET_RATIO = 10 ** (6 / 10)
_GUARD_S = 0.14
# A model goes on reporting a voice for a moment after it has been cut off.
_LINGER_S = 0.25


class Mute:
    """What a muted microphone holds is unknown: it is neither speech nor silence."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._delay_s = _ASSUMED_DELAY_S  # from the agent's flag to its echo, as last timed
        self.reset()

    def reset(self) -> None:
        self.awaits_echo = False
        """The agent has spoken with no reference, and its echo may not have died away."""
        self.voiced = False
        """Whether the microphone last held a voice, muted or not."""
        self._lingering_s = 0.0

    def echo_removed(self) -> None:
        """Cancelling has just begun, so a voice that was the echo is about to end."""
        self._lingering_s = _LINGER_S

    def step(self, heard: Heard, voiced: bool, step_s: float) -> bool:
        """Whether to mute the last `step_s`, in which the microphone was `voiced` or not."""
        self.voiced = voiced
        if not self.awaits_echo:
            if not heard.unreferenced:
                self._lingering_s = self._lingering_s - step_s if voiced else 0.0
                return self._lingering_s > 0
            self.awaits_echo, self._unvoiced_s = True, 0.0
            self._timing = not voiced  # or else the echo's start can't be told
        if self._timing and (voiced or self._unvoiced_s >= _MAX_DELAY_S):
            self._timing = False
            self._delay_s = max(self._unvoiced_s + step_s - _MODEL_LAG_S, 0.0) * voiced
        self._unvoiced_s = 0.0 if voiced else self._unvoiced_s + step_s
        if heard.unreferenced:
            self._since_agent_s, self._quietest = 0.0, float("inf")
        else:
            self._since_agent_s += step_s
            self.awaits_echo = self._timing or not self._echo_is_over(heard, voiced)
        return self.awaits_echo

    def _echo_is_over(self, heard: Heard, voiced: bool) -> bool:
        tail_s = self._since_agent_s - self._delay_s
        if tail_s <= 0:
            return self._unvoiced_s >= _LONG_PAUSE_S
        power = float(heard.audio[:-1].var())
        self._quietest = min(self._quietest, power)
        if voiced:
            return tail_s > _TAIL_S or (tail_s > _GUARD_S and power > _ONSET_RATIO * self._quietest)
        return self._unvoiced_s >= (_PAUSE_S if self._since_agent_s > _EARLIEST_PAUSE_S else _LONG_PAUSE_S)
