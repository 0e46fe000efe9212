"""The real service as a child process on a private socket, for the demo, the benchmarks and the tests."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from vap_edge.errors import VapEdgeError
from vap_edge.ipc.client import Client

_PATIENCE_S = 120


class ChildService:
    """`vap-edge run`, or `record`, with these options. Leaving the `with` block stops it."""

    def __init__(
        self, *options: str | os.PathLike[str], env: dict[str, str] | None = None, command: str = "run"
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="vap-edge-")
        self.socket = Path(self._folder.name, "events.sock")
        self._log = Path(self._folder.name, "log")
        self._command = [sys.executable, "-m", "vap_edge", command, "--socket", str(self.socket), *options]
        self._env = env
        self.start()

    def start(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stderr=log, env=self._env
            )

    def log(self) -> str:
        return self._log.read_text()

    def connect(self, *, frames: bool = False, audio: bool = False) -> Client:
        """A client, as soon as the service is ready for one."""
        deadline = time.monotonic() + _PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return Client(self.socket, frames=frames, audio=audio, reconnect=False)
            except VapEdgeError:
                time.sleep(0.005)
        raise VapEdgeError(f"the service did not start: {self.log()}")

    def wait_until_ready(self) -> None:
        """Unlike `connect`, this does not subscribe."""
        deadline = time.monotonic() + _PATIENCE_S
        while "ready on" not in self.log():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise VapEdgeError(f"the service did not start: {self.log()}")
            time.sleep(0.01)

    def wait(self) -> None:
        """Wait for the service to end by itself, and raise if it failed."""
        if self.process.wait(_PATIENCE_S):
            raise VapEdgeError(f"the service failed: {self.log()}")

    def __enter__(self) -> "ChildService":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()
