"""When to ignore the microphone, because it may be hearing an agent whose echo is not being cancelled."""

# The longest that an echo takes to arrive, and to die away.
_ECHO_DELAY_S = 0.32
_ECHO_TAIL_S = 1.2
# An echo's tail has no pause this long, so what follows one is the user.
_PAUSE_S = 0.16
# A microphone that has not heard the agent for this long has no tail to wait for.
_UNHEARD_S = 0.8
# A model goes on reporting a voice for a moment after it has been cut off.
_LINGER_S = 0.25


class Deafness:
    def __init__(self, hop_s: float) -> None:
        self._hop_s = hop_s
        self._deaf = False
        self._since_agent_s = self._unvoiced_s = self._lingering_s = 0.0

    def echo_removed(self) -> None:
        self._lingering_s = _LINGER_S

    def update(self, unreferenced: bool, voiced: bool) -> bool:
        """Take one hop: is the agent speaking with no reference, and does the microphone hold a voice?"""
        if not (unreferenced or self._deaf):
            self._lingering_s = self._lingering_s - self._hop_s if voiced else 0.0
            return self._lingering_s > 0
        self._unvoiced_s = self._unvoiced_s + self._hop_s if self._deaf and not voiced else 0.0
        if unreferenced:
            self._since_agent_s = 0.0
            self._deaf = True
            return True
        self._since_agent_s += self._hop_s
        faded = self._since_agent_s > _ECHO_DELAY_S and self._unvoiced_s >= _PAUSE_S
        self._deaf = not (faded or self._unvoiced_s >= _UNHEARD_S or self._since_agent_s > _ECHO_TAIL_S)
        return self._deaf
