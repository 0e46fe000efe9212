"""The service's end of one client's connection. Nothing here blocks, and every buffer is bounded."""

import select
import socket
from collections import deque

MAX_LINE_BYTES = 1 << 20
MAX_QUEUED_LINES = 1024
# Little is read at a time, so that a client that floods us gets only short turns.
_READ_BYTES = 4096


class Connection:
    def __init__(self, peer: socket.socket) -> None:
        peer.setblocking(False)
        self.socket = peer
        self.wants_frames = False
        self.reading = True
        """False once the client has said all that it will. It may still be listening."""
        self.overflowed = False
        """The client has fallen too far behind on events, and must be disconnected."""
        self._partial = bytearray()
        self._skipping = False
        self._unsent = b""
        self._queue: deque[tuple[bytes, bool]] = deque()

    @property
    def backlogged(self) -> bool:
        return bool(self._unsent or self._queue)

    @property
    def poll_mask(self) -> int:
        return select.POLLIN * self.reading | select.POLLOUT * self.backlogged

    def receive(self) -> list[bytes | None]:
        """The lines that have been completed. None stands for one that was too long."""
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            data = b""
        if not data:
            self.reading = False
            data = b"\n"  # the last line needs no newline of its own
        lines: list[bytes | None] = []
        for index, piece in enumerate(data.split(b"\n")):
            if index:
                if self._partial.strip():
                    lines.append(bytes(self._partial))
                self._partial.clear()
                self._skipping = False
            if not self._skipping:
                self._partial += piece
            if len(self._partial) > MAX_LINE_BYTES:
                lines.append(None)
                self._partial.clear()
                self._skipping = True
        return lines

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
