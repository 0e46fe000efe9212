"""The monitor's loop: one thread follows the service, and the main one draws."""

import os
import select
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live

from vap_edge.errors import VapEdgeError
from vap_edge.ipc.client import Client
from vap_edge.messages import Status
from vap_edge.requests import GetStatus
from vap_edge.tools.monitor.state import State
from vap_edge.tools.monitor.view import View

_REDRAW_S = 0.125
_RECONNECT_S = 0.5
_PATIENCE_S = 2.0


class _Follower:
    """Keeps `state` up to date, through any number of restarts. Hold `lock` to read it."""

    def __init__(self, path: str | None) -> None:
        self.state = State()
        self.lock = threading.Lock()
        self._path = path
        self._client = Client(path, frames=True, reconnect=False)
        self._asked: float | None = None
        threading.Thread(target=self._follow, name="monitor", daemon=True).start()

    def _follow(self) -> None:
        while True:
            with self._client, suppress(VapEdgeError):
                for message in self._client:
                    now = time.monotonic()
                    with self.lock:
                        self.state.take(message, now)
                        self._asked = None if isinstance(message, Status) else self._asked
            with self.lock:
                self.state.disconnect()
                self._asked = None
            self._client = self._reconnected()

    def _reconnected(self) -> Client:
        while True:
            time.sleep(_RECONNECT_S)
            with suppress(VapEdgeError):
                return Client(self._path, frames=True, reconnect=False)

    def ask(self) -> bool:
        """With the lock held: ask for levels, unless still waiting for the last. Is the service answering?"""
        if self._asked is None and self.state.connected:
            self._asked = time.monotonic()
            with suppress(VapEdgeError):
                self._client.send(GetStatus())
        return self._asked is None or time.monotonic() - self._asked < _PATIENCE_S


@contextmanager
def _keyboard() -> Iterator[list[int]]:
    """The descriptor that gives each key as it is pressed, if there is one."""
    if not sys.stdin.isatty():
        yield []
        return
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield [sys.stdin.fileno()]
    finally:
        with suppress(termios.error):  # the ssh connection has dropped
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def watch(path: str | None) -> None:
    """Until q is pressed."""
    console, follower, shown = Console(), _Follower(path), None
    with _keyboard() as keys, Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            size = console.size
            with follower.lock:
                view = View(follower.state, size.width, console.options.ascii_only)
                screen = view.screen(size.height, follower.ask())
            if (screen, size) != shown:
                live.update(screen, refresh=True)
                shown = screen, size
            if select.select(keys, [], [], _REDRAW_S)[0] and os.read(keys[0], 1) in b"qQ":
                return
