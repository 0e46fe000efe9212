"""The turn state and who is speaking, as a client can know them."""

from vap_edge.messages import (
    Frame,
    Group,
    Hello,
    Message,
    Speaker,
    SpeechEnd,
    SpeechStart,
    Status,
    TurnEvent,
    TurnState,
)

_STATE_AFTER: dict[str, TurnState] = {"take_turn": "offered", "duck": "overlap", "yield_turn": "user"}


class Floor:
    """Many changes of state have no event, such as `idle` to `user`, so `status` has the last word."""

    def __init__(self) -> None:
        self.state: TurnState = "idle"
        self.speaking: set[Speaker] = set()

    def follow(self, message: Message) -> None:
        match message:
            case Hello() | Status():
                self.state = message.state
            case SpeechStart():
                self.speaking.add(message.speaker)
            case SpeechEnd():
                self.speaking.discard(message.speaker)
            case _:
                self.state = _STATE_AFTER.get(message.type, self.state)

    def in_doubt_after(self, message: Message) -> bool:
        """Whether to ask for a `status`. A hop with no event changes only a state that lags the voices."""
        if not isinstance(message, Frame | Group):
            return isinstance(message, TurnEvent) or message.type in ("gap", "fault", "recovered")
        if self.state in ("idle", "offered"):
            return bool(self.speaking)
        return ("agent" in self.speaking) == (self.state == "user")
