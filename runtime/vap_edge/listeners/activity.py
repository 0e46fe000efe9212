"""The listener for a group whose speech is reported by a diarizer or a camera, in `activity` messages."""

from collections.abc import Iterator

from vap_edge.hearing.heard import Heard
from vap_edge.listeners.group import GroupListener, Voices
from vap_edge.messages import AGENT, Fault, Recovered
from vap_edge.requests import Activity
from vap_edge.turns.evidence import Evidence, Finding

_STALE = "activity_stale"


class ActivityListener(GroupListener):
    uses_microphone = False

    def reset(self, t: float) -> None:
        super().reset(t)
        self._people: set[str] = set()
        self._agent_named = self._agent_flag = self._agent_audible = False
        self._last_message_s = t

    def send(self, activity: Activity, t: float) -> list[Finding]:
        self._people, self._agent_named = set(activity.speaking) - {AGENT}, AGENT in activity.speaking
        present = None if activity.present is None else set(activity.present) - {AGENT}
        self._roster.update(self._people, present, t)
        ended, self.faults, self._last_message_s = self.faults, (), t
        return [Recovered(t=t, code=code) for code in ended]

    def step(self, heard: Heard) -> Iterator[Finding]:
        """The agent's voice counts from the block's end on, since frames before that may have been sent."""
        yield from self.advance(heard.t)
        self._agent_flag, self._agent_audible = heard.agent_flag, heard.agent_audible

    def _voices(self) -> Voices:
        return Voices(self._people, self._agent_flag or self._agent_named, self._agent_audible)

    def advance(self, t: float) -> Iterator[Finding]:
        limit_s = self._config.stale_after_s
        while frame := self._next_frame(t, self._voices()):
            end_s, voices = frame
            if not self.faults and end_s - self._last_message_s > limit_s + 1e-6:
                self.faults, self._agent_named = (_STALE,), False
                remedy = "check the diarizer, and have it repeat each second"
                yield Fault(t=end_s, code=_STALE, detail=f"no activity message for {limit_s:g} s: {remedy}")
            if self.faults and voices.people:  # they may not have finished, so this is no reason to speak
                yield Evidence(end_s, 0.0, voices.agent_audible, agent_flag=voices.agent_flag, lost=True)
            else:
                yield from self._forecast(end_s, voices)
