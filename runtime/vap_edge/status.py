"""How a pipeline stands, gathered from its stages for `hello` and `status`."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from vap_edge.hearing.hearing import Hearing
from vap_edge.listeners.listener import Listener
from vap_edge.messages import EchoVerdict, Mode, Status, TurnState
from vap_edge.turns.decider import Decider
from vap_edge.turns.pauses import PauseCounts


class Summary(NamedTuple):
    """The changing fields that `hello` and `status` share. The service takes one after every block."""

    state: TurnState
    mode: Mode
    barge_in: bool
    echo: EchoVerdict
    echo_delay_s: float | None
    faults: tuple[str, ...]

    @classmethod
    def of(cls, hearing: Hearing, listener: Listener, decider: Decider) -> "Summary":
        # A diarizer tells the people from the agent, whatever the microphone hears.
        barge_in = not listener.uses_microphone or hearing.barge_in
        echo, faults = hearing.echo, hearing.faults + listener.faults
        return cls(decider.state, listener.mode, barge_in, echo.verdict, echo.delay_s, faults)


class Summarised(ABC):
    """Has each field of its summary as a property."""

    @abstractmethod
    def summary(self) -> Summary: ...

    @property
    def state(self) -> TurnState:
        return self.summary().state

    @property
    def mode(self) -> Mode:
        return self.summary().mode

    @property
    def faults(self) -> tuple[str, ...]:
        return self.summary().faults

    @property
    def barge_in(self) -> bool:
        return self.summary().barge_in

    @property
    def echo(self) -> EchoVerdict:
        return self.summary().echo

    @property
    def echo_delay_s(self) -> float | None:
        return self.summary().echo_delay_s


def build_status(
    model: str, backend: str, hearing: Hearing, listener: Listener, decider: Decider, pauses: PauseCounts
) -> Status:
    return Status(
        t=hearing.t,
        model=model,
        backend=backend,
        frames=listener.frames,
        gaps=hearing.gaps,
        lost_s=round(hearing.lost_s, 6),
        levels_db=hearing.levels_db,
        visitor_level_db=hearing.visitor.level_db,
        present=decider.present,
        ignored_s={reason: round(seconds, 3) for reason, seconds in decider.ignored_s.items()},
        pauses=pauses.mid_turn,
        cut_offs=pauses.cut_off,
        cut_off_rate=pauses.cut_off_rate,
        mean_wait_s=pauses.mean_wait_s,
        **Summary.of(hearing, listener, decider)._asdict(),
    )
