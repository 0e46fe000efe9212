"""What systemd passes to a service, and what it expects back. Outside systemd, all of it does nothing."""

import logging
import os
import socket
import sys
from contextlib import suppress

from vap_edge.errors import VapEdgeError, printable

_FIRST_DESCRIPTOR = 3
_SYSLOG_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}
_SYSLOG_ERROR = 3


def notify(*fields: str) -> None:
    """Send assignments such as "READY=1", as sd_notify does."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        text = "\n".join(map(printable, fields))
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(1.0)
            manager.sendto(text.encode(), "\0" + address[1:] if address[0] == "@" else address)


def watchdog_s() -> float | None:
    """How long systemd waits for "WATCHDOG=1" before it kills us, if it does."""
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 1e6 or None if ours and microseconds.isdecimal() else None


def passed_listener() -> socket.socket | None:
    """The socket that systemd has been listening on for us. Its file is systemd's to remove."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS", "0") == "0":
        return None
    listener = socket.socket(fileno=_FIRST_DESCRIPTOR)
    listener.set_inheritable(False)
    suitable = (listener.family, listener.type) == (socket.AF_UNIX, socket.SOCK_STREAM)
    if os.environ["LISTEN_FDS"] != "1" or not suitable:
        listener.close()
        raise VapEdgeError("systemd passed the wrong sockets: give the socket unit one ListenStream= path")
    return listener


class _JournalFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        priority = _SYSLOG_PRIORITIES.get(record.levelno, _SYSLOG_ERROR)
        return f"<{priority}>{printable(record.getMessage())}"


def log_for_journal() -> None:
    """Where stderr is the journal, which adds the time and our name, give it each line's priority instead."""
    stderr = os.fstat(sys.stderr.fileno())
    if os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}":
        for handler in logging.getLogger().handlers:
            handler.setFormatter(_JournalFormatter())
