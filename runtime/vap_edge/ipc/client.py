"""A blocking client for the service's socket."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vap_edge.errors import VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.paths import defaults_for_client
from vap_edge.messages import Message
from vap_edge.requests import Agent, Reset, Subscribe

SocketPath = str | os.PathLike[str]

RETRY_S = 0.1


def _connect(path: SocketPath | None) -> tuple[socket.socket, Path]:
    failures = []
    for candidate in defaults_for_client() if path is None else [Path(path)]:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(os.fspath(candidate))
        except OSError as error:
            connection.close()
            if isinstance(error, PermissionError):
                raise VapEdgeError(
                    f"no permission to open {candidate}: run as the service's user, or join its group"
                ) from error
            failures.append(f"{candidate} ({error.strerror or error})")
        else:
            return connection, candidate.absolute()
    raise VapEdgeError(
        f"no service at {' or '.join(failures)}: start `vap-edge run`, or give the path of its socket"
    )


class Client:
    """Iterate over it for messages. Each connection's first is `hello`, which gives the present state.

    By default it reconnects for as long as the socket's file exists: after a crash, or under systemd, but not
    after a clean stop. With `reconnect` true it always does, and with false never.
    `send` and `close` may be called from another thread than the one that iterates.
    """

    def __init__(
        self, path: SocketPath | None = None, *, frames: bool = False, reconnect: bool | None = None
    ) -> None:
        self._reconnect = reconnect
        self._closed = threading.Event()
        self._lock = threading.Lock()
        # What a service that has restarted must be told again.
        self._subscription = Subscribe(frames=frames)
        self._speaking = False
        self._open(path)

    def _open(self, path: SocketPath | None) -> None:
        self._socket, self._path = _connect(path)
        self._reader = self._socket.makefile("rb")
        standing = wire.encode(self._subscription) + self._speaking * wire.encode(Agent(speaking=True))
        with suppress(OSError):  # it may have refused us, and its reason is still there to read
            self._socket.sendall(standing, socket.MSG_NOSIGNAL)

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is reading
        self._reader.close()
        self._socket.close()

    def _replace(self, dead: socket.socket) -> bool:
        """With the lock held: one try at a new connection, unless another thread has just made one."""
        if self._socket is dead and self._reconnect is not False and not self._closed.is_set():
            self._hang_up()
            with suppress(VapEdgeError):
                self._open(self._path)
        return self._socket is not dead

    def send(self, request: wire.RequestLike) -> None:
        """Send a request such as `{"type": "agent", "speaking": True}`. Raises while the service is away."""
        request = wire.decode_request(request)
        line = wire.encode(request)
        with self._lock:
            if isinstance(request, Subscribe):
                self._subscription = request
            elif isinstance(request, Agent | Reset):
                self._speaking = isinstance(request, Agent) and request.speaking
            for retry in (True, False):
                try:
                    self._socket.sendall(line, socket.MSG_NOSIGNAL)
                    return
                except OSError as error:
                    if not (retry and self._replace(self._socket)):
                        raise VapEdgeError("the service has gone: send this again once it is back") from error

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
        absences = 0
        # Twice, since a service that is starting removes the old file just before it makes the new.
        while self._reconnect is not False and absences < 2 and not self._closed.wait(RETRY_S):
            with self._lock:
                if self._replace(dead):
                    return True
            absences = 0 if self._reconnect or self._path.exists() else absences + 1
        return False

    def __iter__(self) -> Iterator[Message]:
        return filter(None, map(wire.decode_message, self.lines()))

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is sending, and holds the lock
        with self._lock:
            self._hang_up()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def subscribe(
    path: SocketPath | None = None, *, frames: bool = False, reconnect: bool | None = None
) -> Iterator[Message]:
    """Messages from a running service, `hello` first. `Client` says when it reconnects."""
    with Client(path, frames=frames, reconnect=reconnect) as client:
        yield from client
