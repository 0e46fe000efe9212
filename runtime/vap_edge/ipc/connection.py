"""The service's end of one client's connection. Nothing here blocks, and every buffer is bounded."""

import select
import socket
import time
from collections import deque

from vap_edge.errors import InputError
from vap_edge.ipc import wire
from vap_edge.ipc.limits import MAX_LINE_BYTES
from vap_edge.messages import Message

MAX_QUEUED_LINES = 1024
# A client that sends faster than this is not refused: it is read at this pace.
MAX_LINES_PER_S = 1000
MAX_BAD_LINES_PER_S = 100
MAX_BYTES_PER_S = 4 << 20
_BURST_S = 1.0
_PAUSE_S = 0.01
_READ_BYTES = 1 << 16


class LineTooLongError(InputError):
    def __init__(self, start: bytes) -> None:
        if start.count(b'"type"') > 1:
            cause, remedy = "a line of several messages", "end each message with \\n"
        elif b'"agent_audio"' in start or b'"pcm"' in start:
            cause, remedy = "an agent_audio message", "split the audio into messages of 3 s or less"
        else:
            cause, remedy = "a line", "send shorter messages, and end each with \\n"
        super().__init__(f"{cause} is over the limit of {MAX_LINE_BYTES} bytes, and was dropped: {remedy}")


class Connection:
    def __init__(self, peer: socket.socket) -> None:
        peer.setblocking(False)
        self.socket = peer
        self.wants_frames = self.wants_audio = False
        self.reading = True
        """False once the client has said all that it will. It may still be listening."""
        self.orderly = False
        """It shut down its writing before it hung up, which a process that dies does not do."""
        self.overflowed = False
        """The client has fallen too far behind on events, and must be disconnected."""
        self.polled_for: int | None = None
        self._received = bytearray()
        self._searched = 0
        self._skipping = False
        self._paid_until = 0.0
        self._unsent = b""
        self._queue: deque[tuple[bytes, bool]] = deque()

    @property
    def backlogged(self) -> bool:
        return bool(self._unsent or self._queue)

    @property
    def unread(self) -> bool:
        """Whether `next_line` may have more to give without another `receive`."""
        return self._searched < len(self._received)

    def pause_s(self, now: float) -> float:
        """How long this client must wait for its next turn."""
        debt_s = self._paid_until - now
        return debt_s + _PAUSE_S if debt_s > 0 else 0.0

    def charge(self, seconds: float) -> None:
        self._paid_until = max(self._paid_until, time.monotonic() - _BURST_S) + seconds

    def poll_mask(self, now: float) -> int | None:
        """None where it must not be polled at all, since a hang-up would be reported without end."""
        if self.unread or self.pause_s(now):
            return select.POLLOUT if self.backlogged else None
        return select.POLLIN * self.reading | select.POLLOUT * self.backlogged

    def receive(self) -> None:
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.reading = bool(data)
        self.orderly = not data and not self._hung_up()
        self._received += data or b"\n"  # the last line needs no newline of its own
        self.charge(len(data) / MAX_BYTES_PER_S)

    def _hung_up(self) -> bool:
        poll = select.poll()
        poll.register(self.socket, select.POLLHUP)
        return bool(poll.poll(0))

    def next_line(self) -> bytes:
        """The next whole line. It is empty if it was blank, or if there is none yet."""
        end = self._received.find(b"\n", self._searched)
        length = len(self._received) if end < 0 else end
        if end < 0 and length <= MAX_LINE_BYTES:
            self._searched = length
            return b""
        line = bytes(self._received[:length])
        del self._received[: length + 1]
        skipped, self._skipping, self._searched = self._skipping, end < 0, 0
        self.charge(1 / MAX_LINES_PER_S)
        if skipped:
            return b""
        if length > MAX_LINE_BYTES:
            raise LineTooLongError(line)
        return line.strip()

    def reply(self, message: Message) -> None:
        self.queue(wire.encode(message))

    def queue(self, line: bytes, is_frame: bool = False) -> None:
        if len(self._queue) >= MAX_QUEUED_LINES and not self.overflowed:
            self.flush()
        if len(self._queue) >= MAX_QUEUED_LINES and not self.overflowed:
            self._queue = deque(entry for entry in self._queue if not entry[1])
            self.overflowed = len(self._queue) >= MAX_QUEUED_LINES
        if not self.overflowed:
            self._queue.append((line, is_frame))

    def flush(self) -> None:
        """Send as much as the client has room for."""
        try:
            while self.backlogged:
                self._unsent = self._unsent or self._queue.popleft()[0]
                self._unsent = self._unsent[self.socket.send(self._unsent, socket.MSG_NOSIGNAL) :]
        except BlockingIOError:
            pass
        except OSError:
            # It has hung up, but what it sent before that is still to be read and obeyed.
            self._unsent = b""
            self._queue.clear()
