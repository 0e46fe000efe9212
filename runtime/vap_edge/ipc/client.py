"""A blocking client for the service's socket."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress

from vap_edge.errors import VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.paths import defaults_for_client
from vap_edge.messages import Message
from vap_edge.requests import Subscribe

SocketPath = str | os.PathLike[str]


def _connect(path: SocketPath | None) -> socket.socket:
    failures = []
    for candidate in defaults_for_client() if path is None else [path]:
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
            return connection
    raise VapEdgeError(
        f"no service at {' or '.join(failures)}: start `vap-edge run`, or give the path of its socket"
    )


class Client:
    """One connection. Iterate over it for messages, `hello` first, until the service stops.

    `send` and `close` may be called from another thread than the one that iterates.
    """

    def __init__(self, path: SocketPath | None = None, *, frames: bool = False) -> None:
        self._socket = _connect(path)
        self._reader = self._socket.makefile("rb")
        self.send(Subscribe(frames=frames))

    def send(self, request: wire.RequestLike) -> None:
        """Send a request such as `{"type": "agent", "speaking": True}`."""
        line = wire.encode(wire.decode_request(request))
        try:
            self._socket.sendall(line)
        except OSError as error:
            raise VapEdgeError(f"the service has gone ({error.strerror}): connect again") from error

    def lines(self) -> Iterator[bytes]:
        """The messages as they were sent."""
        # Either end may hang up in the middle of a line. Reading a closed file is a ValueError.
        with suppress(ConnectionResetError, ValueError):
            while (line := self._reader.readline()).endswith(b"\n"):
                yield line

    def __iter__(self) -> Iterator[Message]:
        return filter(None, map(wire.decode_message, self.lines()))

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is reading
        self._reader.close()
        self._socket.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def subscribe(path: SocketPath | None = None, *, frames: bool = False) -> Iterator[Message]:
    """Messages from a running service, `hello` first, until it stops."""
    with Client(path, frames=frames) as client:
        yield from client
