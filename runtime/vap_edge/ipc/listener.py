"""Binding the service's socket file, and removing it afterwards."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vap_edge.errors import VapEdgeError

OWNER_AND_GROUP = 0o660


def _clear_stale(path: Path) -> None:
    """Remove what a killed service left behind, but never a live socket or another kind of file."""
    if not (path.exists() or path.is_symlink()):
        return
    if path.is_symlink() or not path.is_socket():
        raise VapEdgeError(f"{path} exists and is not a socket: move it, or give another --socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1.0)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
            return
    raise VapEdgeError(f"a service is already listening on {path}: stop it, or give another --socket")


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _clear_stale(path)
            listener.bind(str(path))
            path.chmod(OWNER_AND_GROUP)  # nobody can connect before `listen`
            listener.listen()
            ours = path.stat().st_ino
        except OSError as error:
            raise VapEdgeError(
                f"cannot listen on {path} ({error.strerror or error}): give another --socket"
            ) from error
        try:
            yield listener
        finally:
            if path.exists() and path.stat().st_ino == ours:
                path.unlink()
