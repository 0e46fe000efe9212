"""What the blocking and asyncio clients share: finding the service, and whether and how to come back."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vap_edge.errors import VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.paths import defaults_for_client
from vap_edge.requests import Agent, Presence, Reset, Subscribe

SocketPath = str | os.PathLike[str]

RETRY_S = 0.1
GONE = "the service has gone: send this again once it is back"


class Session:
    """One client's standing with the service, which outlives any one connection."""

    def __init__(self, path: SocketPath | None, subscription: Subscribe, reconnect: bool | None) -> None:
        self._paths = defaults_for_client() if path is None else [Path(path)]
        self._reconnect = reconnect
        self.closed = False
        # What a service that has restarted must be told again.
        self._subscription = subscription
        self._speaking = self._absent = False

    @property
    def may_reconnect(self) -> bool:
        return self._reconnect is not False and not self.closed

    def connect(self, *, blocking: bool) -> socket.socket:
        """A new connection, on which all that still stands has been said. Later ones go to the same path."""
        connection = self._dial(blocking)
        standing = wire.encode(self._subscription) + self._speaking * wire.encode(Agent(speaking=True))
        standing += self._absent * wire.encode(Presence(present=False))
        with suppress(OSError):  # it may have refused us, and its reason is still there to read
            connection.sendall(standing, socket.MSG_NOSIGNAL)
        return connection

    def _dial(self, blocking: bool) -> socket.socket:
        failures = []
        for path in self._paths:
            connection = socket.socket(socket.AF_UNIX)
            connection.setblocking(blocking)
            try:
                connection.connect(os.fspath(path))
            except OSError as error:
                connection.close()
                if isinstance(error, PermissionError):
                    raise VapEdgeError(
                        f"no permission to open {path}: run as the service's user, or join its group"
                    ) from error
                failures.append(f"{path} ({error.strerror or error})")
            else:
                self._paths = [path.absolute()]
                return connection
        raise VapEdgeError(
            f"no service at {' or '.join(failures)}: start `vap-edge run`, or give the path of its socket"
        )

    def line_for(self, request: wire.RequestLike) -> bytes:
        """Check and encode a request, and remember it if it stands until it is taken back."""
        request = wire.decode_request(request)
        if isinstance(request, Subscribe):
            self._subscription = request
        elif isinstance(request, Presence):
            self._absent = not request.present
        elif isinstance(request, Agent | Reset):
            self._speaking = isinstance(request, Agent) and request.speaking
        return wire.encode(request)

    def retry_pauses_s(self) -> Iterator[float]:
        """The pause before each try at a new connection. It ends when the service will not be back."""
        absences = 0
        # Twice, since a service that is starting removes the old file just before it makes the new.
        while self.may_reconnect and absences < 2:
            yield RETRY_S
            absences = 0 if self._reconnect or self._paths[0].exists() else absences + 1
