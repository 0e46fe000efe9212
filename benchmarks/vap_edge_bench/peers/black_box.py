"""Talks to a system that `worker.py` hosts."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.errors import VapEdgeError

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class BlackBox:
    """`package` is vap-edge, maai or pipecat-ai, installed for `python`. It lives as long as `stack`."""

    def __init__(self, stack: ExitStack, python: str, package: str, **options: object) -> None:
        self._about = f"{package} under {python}"
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vap-bench-")))
        self._process = subprocess.Popen(
            [python, Path(__file__).with_name("worker.py"), package, json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context((self._folder / "log").open("w")),
            env=os.environ | _ONE_THREAD,
            bufsize=0,
        )
        stack.enter_context(self._process)
        self.pid = self._process.pid
        self.version: str = self._reply()["version"]

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        last_words = (self._folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise VapEdgeError(
            f"{self._about} failed ({last_words}): `make peers` sets up an environment for --python"
        )

    def ask(self, audio: Samples, **request: object) -> dict[str, Any]:
        assert self._process.stdin
        np.save(self._folder / "audio.npy", audio)
        with suppress(BrokenPipeError):  # the missing reply says why
            self._process.stdin.write(
                json.dumps(request | {"audio": str(self._folder / "audio.npy")}).encode() + b"\n"
            )
        return self._reply()
