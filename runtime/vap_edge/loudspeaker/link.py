"""The loudspeaker's own connection to the service, so that it ducks and stops while the agent is busy."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

from vap_edge.errors import VapEdgeError
from vap_edge.ipc.client import Client
from vap_edge.ipc.session import RETRY_S, SocketPath
from vap_edge.messages import Error, Hello, Message
from vap_edge.requests import AgentAudio

_MAX_UNSENT = 250  # about 5 s

log = logging.getLogger(__name__)


class Link:
    """One thread reads and another sends, so a service that has hung or gone never holds up the sound."""

    def __init__(
        self, path: SocketPath | None, follow: Callable[[Message], None], gone: Callable[[], None]
    ) -> None:
        self._path, self._follow, self._gone = path, follow, gone
        # The first connection must succeed. A client's own reconnection would not tell us of the loss.
        self._client = Client(path, reconnect=False)
        self._unsent: queue.SimpleQueue[tuple[Client, AgentAudio] | None] = queue.SimpleQueue()
        self._wants_audio = False
        self._closed = threading.Event()
        self.greeted = threading.Event()
        threading.Thread(target=self._read, name="loudspeaker events", daemon=True).start()
        threading.Thread(target=self._send, name="loudspeaker audio", daemon=True).start()

    def share(self, pcm: bytes, sample_rate: int) -> None:
        """Never before `hello`: a service that systemd is still starting would hear it all late."""
        if self._wants_audio and self._unsent.qsize() < _MAX_UNSENT:
            self._unsent.put((self._client, AgentAudio(sample_rate=sample_rate, pcm=pcm)))

    def _send(self) -> None:
        while item := self._unsent.get():
            client, audio = item
            with suppress(VapEdgeError):
                client.send(audio)

    def _read(self) -> None:
        while not self._closed.is_set():
            complained = False
            for message in self._client:
                self._follow(message)
                if isinstance(message, Hello):
                    self._wants_audio = True
                    self.greeted.set()
                elif isinstance(message, Error) and "already being captured" in message.detail:
                    self._wants_audio = False
                elif isinstance(message, Error) and not complained:
                    log.warning("the service has refused the loudspeaker: %s", message.detail)
                    complained = True
            self._wants_audio = False
            self._client.close()
            self._gone()
            self._reconnect()
        self._client.close()

    def _reconnect(self) -> None:
        while not self._closed.wait(RETRY_S):
            with suppress(VapEdgeError):
                self._client = Client(self._path, reconnect=False)
                return

    def close(self) -> None:
        self._closed.set()
        self._unsent.put(None)
        self._client.close()
