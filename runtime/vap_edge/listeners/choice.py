"""Which listener a config calls for."""

from collections.abc import Iterable, Iterator

from vap_edge.config import Config
from vap_edge.hearing.channels import Roles
from vap_edge.hearing.heard import Heard
from vap_edge.hearing.hearing import Hearing
from vap_edge.listeners.activity import ActivityListener
from vap_edge.listeners.listener import Listener
from vap_edge.listeners.microphones import MicrophonesListener
from vap_edge.listeners.vap import VapListener
from vap_edge.messages import Fault, Recovered
from vap_edge.model.model import Model
from vap_edge.requests import Activity
from vap_edge.turns.evidence import Finding, NewListener


def open_listener(config: Config, model: Model, roles: Roles, hearing: Hearing) -> Listener:
    """Call `restart` on it before the first block."""
    if config.group.has_microphones:
        return MicrophonesListener(config, model, list(roles.microphones), hearing.mute)
    if config.group.source == "activity":
        return ActivityListener(config)
    return AutoListener(VapListener(config, model, hearing.mute, hearing.visitor), ActivityListener(config))


class AutoListener(Listener):
    """One user at the microphone, or a group for as long as `activity` messages keep coming.

    Both are ready from the start, so that the first such message does not hold up the audio.
    """

    def __init__(self, dyad: Listener, group: Listener) -> None:
        self._dyad, self._group = dyad, group

    @property
    def frames(self) -> int:  # type: ignore[override]
        return self._dyad.frames + self._group.frames

    def _switch_to(self, listener: Listener, t: float) -> NewListener:
        listener.reset(t)
        self._current = listener
        self.mode, self.uses_microphone = listener.mode, listener.uses_microphone
        self.settings, self.hop_s = listener.settings, listener.hop_s
        return NewListener(t, self.settings, self.hop_s)

    def step(self, heard: Heard) -> Iterable[Finding]:
        if self._current is self._dyad:
            return self._dyad.step(heard)
        # The group may go stale before this block ends, and the block is then the microphone's.
        findings = list(self.advance(heard.t))
        return [*findings, *self._current.step(heard)]

    def advance(self, t: float) -> Iterator[Finding]:
        for finding in self._current.advance(t):
            yield finding
            if isinstance(finding, Fault):
                self._group.faults = ()
                yield self._switch_to(self._dyad, finding.t)
                yield Recovered(t=finding.t, code=finding.code)
                return

    def send(self, activity: Activity, t: float) -> list[Finding]:
        switch = [self._switch_to(self._group, t)] if self._current is self._dyad else []
        return [*switch, *self._group.send(activity, t)]

    def lose_audio(self, t: float) -> None:
        self._current.lose_audio(t)

    def reset(self, t: float) -> None:
        self._current.reset(t)

    def restart(self) -> None:
        self._dyad.restart()
        self._group.restart()
        self._switch_to(self._dyad, 0.0)

    def close(self) -> None:
        self._dyad.close()
