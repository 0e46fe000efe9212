"""Many clients on one thread. No client can block it, or disturb another."""

import logging
import os
import resource
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from vap_edge.errors import InputError
from vap_edge.ipc import wire
from vap_edge.ipc.connection import MAX_BAD_LINES_PER_S, Connection, LineTooLongError
from vap_edge.logs import Recurring
from vap_edge.messages import Error, Hello, Message
from vap_edge.requests import Request, Subscribe

MAX_CLIENTS = 128
# For reopening a device, metrics and systemd.
_SPARE_DESCRIPTORS = 10
_ACCEPT_PAUSE_S = 0.25
_MORE_FILES = "close a client, or raise the limit (`ulimit -n`, or LimitNOFILE= in the unit)"
# A client that floods us gets only short turns.
_LINES_PER_TURN = 8
_HUNG_UP = select.POLLHUP | select.POLLERR

Reply = Callable[[Message], None]
"""Queues a message for one client. Call it on the server's thread, at once or later."""

log = logging.getLogger(__name__)


class Server:
    """Greets each client with `greet()`, and passes its requests to `handle` with a way to reply.

    `leave` is given that same way to reply once the client has gone, and whether it left in good order.
    """

    def __init__(
        self,
        listener: socket.socket,
        greet: Callable[[], Hello],
        handle: Callable[[Request, Reply], None],
        leave: Callable[[Reply, bool], None],
    ) -> None:
        listener.setblocking(False)
        self._listener = listener
        self._greet = greet
        self._handle = handle
        self._leave = leave
        self._clients: dict[int, Connection] = {}
        self._accept_again: float | None = None
        self._refusals, self._long_lines, self._stalls = (Recurring(log) for _ in range(3))
        self.turned_away = self.refused_lines = 0
        """Clients that were refused or disconnected, and lines that could not be used."""
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._serving = threading.Lock()
        self._serving.acquire()  # it is free only while `poll` waits
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)
        self._poll.register(self._bell, select.POLLIN)

    @property
    def client_count(self) -> int:
        return len(self._clients)

    @property
    def wants_frames(self) -> bool:
        return any(client.wants_frames for client in self._clients.values())

    @property
    def wants_audio(self) -> bool:
        return any(client.wants_audio for client in self._clients.values())

    def wake(self) -> None:
        """From any thread: make `poll` return."""
        os.eventfd_write(self._bell, 1)

    def send_if_idle(self, queue: Callable[[], None]) -> bool:
        """From another thread, while `poll` waits: call `queue`, and send what it queues, with no wake-up.

        False if that leaves anything for `poll` to do.
        """
        if not self._serving.acquire(blocking=False):
            return False
        try:
            queue()
            for client in self._clients.values():
                client.flush()
            return not any(client.backlogged or client.overflowed for client in self._clients.values())
        finally:
            self._serving.release()

    def broadcast(self, line: bytes, is_frame: bool = False, is_forecast: bool = False) -> None:
        """Queue a line for the next `poll` to send. A forecast is for all, but goes stale like a frame."""
        for client in self._clients.values():
            if client.wants_frames or not is_frame:
                client.queue(line, is_frame or is_forecast)

    def share_audio(self, line: bytes) -> None:
        """The same for the user's audio, which also goes stale."""
        for client in self._clients.values():
            if client.wants_audio:
                client.queue(line, is_frame=True)

    def poll(self, timeout_s: float) -> None:
        """Send what is queued, then wait for clients or for `wake`, and serve them."""
        for client in self._clients.values():
            client.flush()
        now = time.monotonic()
        for descriptor, client in list(self._clients.items()):
            if client.overflowed:
                self._stalls.warn("disconnected a client that had stopped reading")
                self.turned_away += 1
                self._drop(descriptor)
                continue
            self._watch(client, client.poll_mask(now))
            if (pause_s := client.pause_s(now)) or client.unread:
                timeout_s = min(timeout_s, pause_s)
        if self._accept_again is not None:
            timeout_s = min(timeout_s, _ACCEPT_PAUSE_S)
            if now >= self._accept_again:
                self._accept_again = None
                self._poll.register(self._listener, select.POLLIN)
        self._serving.release()
        try:
            ready = self._poll.poll(timeout_s * 1000)
        finally:
            self._serving.acquire()
        for descriptor, events in ready:
            if descriptor == self._bell:
                os.eventfd_read(self._bell)
            elif descriptor == self._listener.fileno():
                self._accept()
            elif events & ~select.POLLOUT and not (client := self._clients[descriptor]).unread:
                if client.reading:
                    client.receive()
                elif events & _HUNG_UP:
                    self._drop(descriptor)
        for client in self._clients.values():
            if client.unread:
                self._serve(client)

    def _watch(self, client: Connection, mask: int | None) -> None:
        if mask == client.polled_for:
            return
        if mask is None:
            self._poll.unregister(client.socket)
        else:
            self._poll.register(client.socket, mask)
        client.polled_for = mask

    def _accept(self) -> None:
        try:
            peer, _ = self._listener.accept()
        except OSError as error:
            # The client is still waiting, and would wake us without end.
            self._poll.unregister(self._listener)
            self._accept_again = time.monotonic() + _ACCEPT_PAUSE_S
            self._refusals.warn(f"clients are waiting to be accepted ({error.strerror}): {_MORE_FILES}")
            return
        if reason := self._reason_to_refuse(peer):
            self._refusals.warn(f"refused a client: {reason}")
            self.turned_away += 1
            with peer, suppress(OSError):
                peer.send(wire.encode(Error(detail=reason)), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
            return
        client = self._clients[peer.fileno()] = Connection(peer)
        client.reply(self._greet())

    def _reason_to_refuse(self, peer: socket.socket) -> str | None:
        if len(self._clients) >= MAX_CLIENTS:
            return f"the service already has {MAX_CLIENTS} clients: close one"
        # A new descriptor is the lowest that is free.
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if self._clients and peer.fileno() >= limit - _SPARE_DESCRIPTORS:
            return (
                f"the service has {len(self._clients)} clients, and may open only {limit} "
                f"file descriptors: {_MORE_FILES}"
            )
        return None

    def _serve(self, client: Connection) -> None:
        for _ in range(_LINES_PER_TURN):
            if not client.unread or client.pause_s(time.monotonic()):
                return
            try:
                if line := client.next_line():
                    request = wire.decode_request(line)
                    if isinstance(request, Subscribe):
                        client.wants_frames, client.wants_audio = request.frames, request.audio
                    self._handle(request, client.reply)
            except InputError as error:
                if isinstance(error, LineTooLongError):
                    self._long_lines.warn(f"from a client, {error}")
                self.refused_lines += 1
                client.charge(1 / MAX_BAD_LINES_PER_S)
                client.reply(Error(detail=str(error)))

    def _drop(self, descriptor: int) -> None:
        client = self._clients.pop(descriptor)
        self._watch(client, None)
        client.socket.close()
        self._leave(client.reply, client.orderly)

    def close(self, linger_s: float = 1.0) -> None:
        """Give slow clients a moment to take what is queued, then hang up on them all."""
        deadline = time.monotonic() + linger_s
        self.poll(0)
        while any(client.backlogged for client in self._clients.values()) and time.monotonic() < deadline:
            self.poll(0.05)
        for descriptor in list(self._clients):
            self._drop(descriptor)
        os.close(self._bell)
