"""Keeping systemd informed: ready, how things stand, still alive, stopping."""

import time

from vap_edge.service import systemd

# The most that the main thread sleeps, since a signal that lands on another thread does not wake it.
_MAX_TICK_S = 1.0


class Supervisor:
    def __init__(self, description: str) -> None:
        self._description = description
        self._watchdog_s = systemd.watchdog_s()
        self.tick_s = min(self._watchdog_s / 5, _MAX_TICK_S) if self._watchdog_s else _MAX_TICK_S
        """`tick` must be called at least this often."""
        self._fed = 0.0
        self._faults: tuple[str, ...] = ()

    def _status(self) -> str:
        summary = f"Fault: {', '.join(self._faults)}" if self._faults else "Listening"
        return f"STATUS={summary} ({self._description})"

    def ready(self) -> None:
        systemd.notify("READY=1", self._status())

    def tick(self, faults: tuple[str, ...], *busy_since: float | None) -> None:
        """Take when each thread began its present piece of work. One that is stuck starves the watchdog.

        A fault does not: a restart would not bring back an unplugged microphone.
        """
        if faults != self._faults:
            self._faults = faults
            systemd.notify(self._status())
        now = time.monotonic()
        if self._watchdog_s is None or now - self._fed < self.tick_s:
            return
        if all(since is None or now - since < self._watchdog_s / 2 for since in busy_since):
            self._fed = now
            systemd.notify("WATCHDOG=1")

    def stopping(self) -> None:
        systemd.notify("STOPPING=1")
