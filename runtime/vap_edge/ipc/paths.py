"""Where the socket is when nobody says."""

import os
from pathlib import Path

SYSTEM_SOCKET = Path("/run/vap-edge/events.sock")


def _user_socket() -> Path:
    # Not /tmp, where another user could put a socket of their own first.
    folder = os.environ.get("XDG_RUNTIME_DIR") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(folder, "vap-edge/events.sock")


def default_for_service() -> Path:
    """The system's socket for root and for a unit that owns its folder; otherwise the user's own."""
    privileged = os.access(SYSTEM_SOCKET.parent, os.W_OK) or os.access(SYSTEM_SOCKET.parent.parent, os.W_OK)
    return SYSTEM_SOCKET if privileged else _user_socket()


def defaults_for_client() -> list[Path]:
    """The places to try, in order: a service that this user started comes before the system's."""
    return list(dict.fromkeys([default_for_service(), SYSTEM_SOCKET]))
