"""What every listener does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from vap_edge.config.decisions import DecisionSettings
from vap_edge.hearing.heard import Heard
from vap_edge.messages import Mode
from vap_edge.requests import Activity
from vap_edge.turns.evidence import Finding


class Listener(ABC):
    """Findings may be worked out as they are read, so read them all before the next call."""

    mode: Mode
    settings: DecisionSettings
    """The thresholds that suit its evidence."""
    hop_s: float
    """The time from one `Evidence` to the next."""
    uses_microphone = True
    faults: tuple[str, ...] = ()
    """The codes of those that it has raised, and not yet recovered from."""
    frames = 0
    """How many `frame` and `group` messages it has given in this stream."""

    @abstractmethod
    def step(self, heard: Heard) -> Iterable[Finding]:
        """Take one block."""

    def advance(self, t: float) -> Iterable[Finding]:
        """The stream has reached `t`, part of the way through a block."""
        return ()

    def send(self, activity: Activity, t: float) -> Iterable[Finding]:
        """Take a client's message, which holds from `t` on."""
        return ()

    def lose_audio(self, t: float) -> None:  # noqa: B027 (most have nothing to do)
        """The stream goes on at `t`, after a gap."""

    @abstractmethod
    def reset(self, t: float) -> None:
        """Forget what has been heard up to `t`."""

    def restart(self) -> None:
        """Begin another stream."""
        self.frames, self.faults = 0, ()
        self.reset(0.0)

    def close(self) -> None:  # noqa: B027
        """Let go of the model."""
