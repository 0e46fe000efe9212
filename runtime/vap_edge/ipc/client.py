"""A blocking client for the service's socket."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from vap_edge.errors import VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.session import FAREWELL_S, GONE, Session, SocketPath
from vap_edge.messages import Message
from vap_edge.requests import Subscribe


class Client:
    """Iterate over it for messages. Each connection's first is `hello`, which gives the present state.

    By default it reconnects for as long as the socket's file exists: after a crash, or under systemd, but not
    after a clean stop. With `reconnect` true it always does, and with false never.
    `send` and `close` may be called from another thread than the one that iterates.
    """

    def __init__(
        self,
        path: SocketPath | None = None,
        *,
        frames: bool = False,
        audio: bool = False,
        reconnect: bool | None = None,
    ) -> None:
        self._session = Session(path, Subscribe(frames=frames, audio=audio), reconnect)
        self._lock = threading.Lock()
        self._open()

    def _open(self) -> None:
        self._socket = self._session.connect(blocking=True)
        self._reader = self._socket.makefile("rb")

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is reading
        self._reader.close()
        self._socket.close()

    def _replace(self, dead: socket.socket) -> bool:
        """With the lock held: one try at a new connection, unless another thread has just made one."""
        if self._socket is dead and self._session.may_reconnect:
            self._hang_up()
            with suppress(VapEdgeError):
                self._open()
        return self._socket is not dead

    def send(self, request: wire.RequestLike) -> None:
        """Send a request such as `{"type": "agent", "speaking": True}`. Raises while the service is away."""
        with self._lock:
            lines = self._session.lines_for(request)
            for retry in (True, False):
                try:
                    self._socket.sendall(lines, socket.MSG_NOSIGNAL)
                    return
                except OSError as error:
                    if not (retry and self._replace(self._socket)):
                        raise VapEdgeError(GONE) from error

    def lines(self) -> Iterator[bytes]:
        """The messages as they were sent."""
        while True:
            connection, reader = self._socket, self._reader
            # Either end may hang up in the middle of a line. Reading a closed file is a ValueError.
            with suppress(ConnectionResetError, ValueError):
                while (line := reader.readline()).endswith(b"\n"):
                    yield line
            if not self._wait_for_service(connection):
                return

    def _wait_for_service(self, dead: socket.socket) -> bool:
        for pause_s in self._session.retry_pauses_s():
            time.sleep(pause_s)
            with self._lock:
                if self._replace(dead):
                    return True
        return False

    def __iter__(self) -> Iterator[Message]:
        return filter(None, map(wire.decode_message, self.lines()))

    def close(self) -> None:
        """Hang up. Queued `agent_audio` plays on, unless an exception is ending the `with` block."""
        self._session.closed = True
        if self._session.farewell and self._lock.acquire(blocking=False):
            with suppress(OSError):
                self._socket.settimeout(FAREWELL_S)
                self._socket.sendall(self._session.farewell, socket.MSG_NOSIGNAL)
            self._lock.release()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is sending, and holds the lock
        with self._lock:
            self._hang_up()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self._session.farewell = b""
        self.close()


def subscribe(
    path: SocketPath | None = None,
    *,
    frames: bool = False,
    audio: bool = False,
    reconnect: bool | None = None,
) -> Iterator[Message]:
    """Messages from a running service, `hello` first. `Client` says when it reconnects."""
    with Client(path, frames=frames, audio=audio, reconnect=reconnect) as client:
        yield from client
