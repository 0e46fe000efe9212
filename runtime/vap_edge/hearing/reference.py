"""Noticing that the agent's voice reaches the microphone, but not the reference that should carry it."""

from vap_edge.messages import Fault, Recovered

_CODE = "reference_silent"
_DETAIL = (
    "a client says that the agent is speaking and the microphone hears a voice, but the agent's audio is "
    "silent, so playback bypasses the reference and barge-in is off: play through the device that is "
    "captured, check audio.agent_channel, or send every reply as agent_audio"
)
_SOUND_POWER = 10 ** (-60 / 10)
# Longer than any echo of the reference's last sound, and than a user's word over a flag that came early.
_RINGING_S, _PROOF_S = 3.5, 1.5


class ReferenceWatch:
    def __init__(self, block_s: float) -> None:
        self._block_s = block_s
        self.restart()

    def restart(self) -> None:
        self.faults: tuple[str, ...] = ()
        self._silent_s, self._bypassed_s = _RINGING_S, 0.0

    def step(self, t: float, agent_power: float, agent_heard: bool) -> tuple[Fault | Recovered, ...]:
        """`agent_heard`: the microphone has a voice while a client says that the agent is speaking."""
        if agent_power > _SOUND_POWER:
            ended, self.faults = self.faults, ()
            self._silent_s = self._bypassed_s = 0.0
            return (Recovered(t=t, code=_CODE),) if ended else ()
        self._silent_s += self._block_s
        if agent_heard and self._silent_s > _RINGING_S and not self.faults:
            self._bypassed_s += self._block_s
            if self._bypassed_s >= _PROOF_S:
                self.faults = (_CODE,)
                return (Fault(t=t, code=_CODE, detail=_DETAIL),)
        return ()
