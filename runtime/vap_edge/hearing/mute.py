"""When a microphone can't be believed, because it may be hearing an echo that is not being cancelled."""

from vap_edge.hearing.heard import Heard

# The longest that an echo takes to arrive, and to die away.
_ECHO_DELAY_S = 0.32
_ECHO_TAIL_S = 1.2
# An echo's tail has no pause this long, so what follows one is the user.
_PAUSE_S = 0.16
# A microphone that has not heard the agent for this long has no tail to wait for.
_UNHEARD_S = 0.8
# A model goes on reporting a voice for a moment after it has been cut off.
_LINGER_S = 0.25


class Mute:
    """What a muted microphone holds is unknown: it is neither speech nor silence."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.awaits_echo = False
        """The agent has spoken with no reference, and its echo may not have died away."""
        self._since_agent_s = self._unvoiced_s = self._lingering_s = 0.0

    def echo_removed(self) -> None:
        """Cancelling has just begun, so a voice that was the echo is about to end."""
        self._lingering_s = _LINGER_S

    def step(self, heard: Heard, voiced: bool, step_s: float) -> bool:
        """Whether to mute the last `step_s`, in which the microphone was `voiced` or not."""
        if not (heard.unreferenced or self.awaits_echo):
            self._lingering_s = self._lingering_s - step_s if voiced else 0.0
            return self._lingering_s > 0
        self._unvoiced_s = self._unvoiced_s + step_s if self.awaits_echo and not voiced else 0.0
        if heard.unreferenced:
            self._since_agent_s = 0.0
            self.awaits_echo = True
            return True
        self._since_agent_s += step_s
        faded = self._since_agent_s > _ECHO_DELAY_S and self._unvoiced_s >= _PAUSE_S
        self.awaits_echo = not (faded or self._unvoiced_s >= _UNHEARD_S or self._since_agent_s > _ECHO_TAIL_S)
        return self.awaits_echo
