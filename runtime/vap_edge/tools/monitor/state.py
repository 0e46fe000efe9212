"""What the monitor knows of the service, from its messages."""

from collections import deque

from vap_edge.messages import (
    Error,
    Fault,
    Frame,
    Group,
    Hello,
    Message,
    Recovered,
    SpeechEnd,
    SpeechStart,
    Status,
    TimedMessage,
)

_KEPT = 250


class State:
    def __init__(self) -> None:
        self.events: deque[TimedMessage] = deque(maxlen=_KEPT)
        self.latencies_s: deque[float] = deque(maxlen=_KEPT)
        """From capture to this process, for the latest frames."""
        self.hello: Hello | None = None
        self.refusal: str | None = None
        self.disconnect()

    def disconnect(self) -> None:
        """Old readings must not pass for live ones. The events stay, as they may say what went wrong."""
        self.connected = False
        self.status: Status | None = None
        self.forecast: Frame | Group | None = None
        self.faults: dict[str, str] = {}
        """By code, with the detail if it came while we were watching."""
        self.latencies_s.clear()

    def take(self, message: Message, now: float) -> None:
        """`now` is the monotonic time."""
        if isinstance(message, Hello):
            self.hello, self.connected, self.refusal = message, True, None
            self.events.clear()  # a new service's clock starts again
            self.faults = dict.fromkeys(message.faults, "")
        elif isinstance(message, Error):
            self.refusal = message.detail
        elif isinstance(message, Status):
            self.status = message
        elif isinstance(message, Frame | Group):
            self.forecast = message
            if message.captured is not None:
                self.latencies_s.append(now - message.captured)
        elif not isinstance(message, SpeechStart | SpeechEnd):
            self.events.appendleft(message)
            if isinstance(message, Fault):
                self.faults[message.code] = message.detail
            elif isinstance(message, Recovered):
                self.faults.pop(message.code, None)
            elif message.type == "gap":
                self.forecast = None
