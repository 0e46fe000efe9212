"""What other nodes have said that stands until they take it back: presence, and the agent's speaking."""

from collections.abc import Callable
from dataclasses import dataclass

from vap_edge.requests import Agent, Presence, Request, Reset

GRACE_S = 5
"""Long enough for a node to be respawned, and for discovery to catch up with its first message."""


@dataclass
class _Statement:
    request: Request
    withdrawal: Request
    topic: str
    orphaned_s: int = 0


class Standing:
    """The service takes back what a dead client said. Here that client is our node, which lives on."""

    def __init__(self) -> None:
        self._statements: dict[type[Request], _Statement] = {}

    def note(self, request: Request, topic: str) -> None:
        match request:
            case Agent(speaking=True):
                self._statements[Agent] = _Statement(request, Agent(speaking=False), topic)
            case Presence(present=False):
                self._statements[Presence] = _Statement(request, Presence(present=True), topic)
            case Agent() | Reset():
                self._statements.pop(Agent, None)
            case Presence():
                self._statements.pop(Presence, None)

    def requests(self) -> list[Request]:
        """What a service that has just started must be told."""
        return [statement.request for statement in self._statements.values()]

    def withdrawals(self, count_publishers: Callable[[str], int]) -> list[tuple[Request, str]]:
        """Call it each second. It gives what to say, and `note`, for topics that have lost all publishers."""
        statements = self._statements.values()
        for statement in statements:
            statement.orphaned_s = 0 if count_publishers(statement.topic) else statement.orphaned_s + 1
        return [(each.withdrawal, each.topic) for each in statements if each.orphaned_s > GRACE_S]
