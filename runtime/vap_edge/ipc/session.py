"""What the blocking and asyncio clients share: finding the service, and whether and how to come back."""

import os
import socket
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vap_edge.errors import InputError, VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.limits import MAX_LINE_BYTES, MAX_QUEUED_S
from vap_edge.ipc.paths import defaults_for_client
from vap_edge.requests import Agent, AgentAudio, Presence, Reset, Subscribe

SocketPath = str | os.PathLike[str]

RETRY_S = 0.1
FAREWELL_S = 1.0
GONE = "the service has gone: send this again once it is back"
# Whole samples, and well within a line as base64.
_PIECE_BYTES = MAX_LINE_BYTES // 4


def _pieces(audio: AgentAudio) -> list[AgentAudio]:
    rate, pcm = audio.sample_rate, memoryview(audio.pcm).tobytes()
    if len(pcm) <= _PIECE_BYTES:
        return [audio]
    # The service would take the first pieces and refuse the rest.
    if len(pcm) % 2:
        raise InputError("the pcm has an odd number of bytes: send whole 16-bit samples")
    if len(pcm) > 2 * rate * MAX_QUEUED_S:
        raise InputError(
            f"the service queues {MAX_QUEUED_S} s of agent audio at most: send it as it is played"
        )
    starts = range(0, len(pcm), _PIECE_BYTES)
    return [AgentAudio(sample_rate=rate, pcm=pcm[start : start + _PIECE_BYTES]) for start in starts]


class Session:
    """One client's standing with the service, which outlives any one connection."""

    def __init__(self, path: SocketPath | None, subscription: Subscribe, reconnect: bool | None) -> None:
        self._paths = defaults_for_client() if path is None else [Path(path)]
        self._reconnect = reconnect
        self.closed = False
        # What a service that has restarted must be told again.
        self._subscription = subscription
        self._speaking = self._absent = False
        self.farewell = b""
        """To be sent before an orderly close, so that the audio that this client has queued plays on."""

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

    def lines_for(self, request: wire.RequestLike) -> bytes:
        """Check and encode a request, and remember it if it stands until it is taken back."""
        request = wire.decode_request(request)
        if isinstance(request, Subscribe):
            self._subscription = request
        elif isinstance(request, Presence):
            self._absent = not request.present
        elif isinstance(request, Agent | Reset):
            self._speaking = isinstance(request, Agent) and request.speaking
            if not self._speaking:
                self.farewell = b""
        elif isinstance(request, AgentAudio):
            lines = b"".join(map(wire.encode, _pieces(request)))
            self.farewell = wire.encode(AgentAudio(sample_rate=request.sample_rate, pcm=b""))
            return lines
        if len(line := wire.encode(request)) > MAX_LINE_BYTES:
            raise InputError(
                f"the '{request.type}' message is over {MAX_LINE_BYTES} bytes: send a shorter one"
            )
        return line

    def retry_pauses_s(self) -> Iterator[float]:
        """The pause before each try at a new connection. It ends when the service will not be back."""
        absences = 0
        # Twice, since a service that is starting removes the old file just before it makes the new.
        while self.may_reconnect and absences < 2:
            yield RETRY_S
            absences = 0 if self._reconnect or self._paths[0].exists() else absences + 1
