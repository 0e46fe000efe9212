"""Writing a tape from a thread of its own, so that a slow disk never holds up a decision."""

import logging
import os
import queue
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from vap_edge.audio.samples import INT16_STEP, Samples
from vap_edge.config.text import with_absolute_paths
from vap_edge.errors import InputError, VapEdgeError
from vap_edge.ipc import wire
from vap_edge.messages import Fault, Recovered
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Request
from vap_edge.tape.format import FORMAT_VERSION, MAGIC, Entry, Header, Heard, Lost, Said, Sent, packed

_MAX_UNWRITTEN_BYTES = 32 << 20

log = logging.getLogger(__name__)


def create_privately(path: Path) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError as error:
        raise InputError(f"{path} exists: record to another name, or delete it") from error


class TapeWriter:
    """Tell it each thing that a fresh `pipeline` has just been given, from the thread that gave it.

    The tape ends at `max_bytes`, or if the disk fails. After `seconds` of stream time, `on_time` is called.
    """

    def __init__(self, path: Path, pipeline: Pipeline, max_bytes: int, seconds: float) -> None:
        self.on_time: Callable[[], None] = lambda: None
        self._descriptor = create_privately(path)
        self._path = path
        self._pipeline = pipeline
        self._max_bytes = max_bytes
        self._seconds = seconds
        self._queued_bytes = self._written_bytes = 0
        self._taped_s = 0.0
        self._ended = False
        self._failure: str | None = None
        self._queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        config = msgspec.to_builtins(with_absolute_paths(pipeline.config))
        header = Header(
            FORMAT_VERSION, pipeline.sample_rate, pipeline.channels, config, pipeline.manifest.hashes
        )
        self._put(MAGIC + packed(header))
        self._thread = threading.Thread(target=self._write, name="tape")
        self._thread.start()

    def heard(self, samples: Samples, failed: bool = False) -> None:
        whole = np.clip(samples / INT16_STEP, -32768, 32767).astype("<i2")
        if np.array_equal(whole * INT16_STEP, samples):
            self._add(Heard(self._pipeline.t, "S16_LE", whole.tobytes(), failed))
        else:
            self._add(Heard(self._pipeline.t, "FLOAT_LE", samples.astype("<f4").tobytes(), failed))

    def sent(self, request: Request) -> None:
        self._add(Sent(self._pipeline.t, wire.encode(request)))

    def lost(self, seconds: float) -> None:
        self._add(Lost(self._pipeline.t, seconds))

    def said(self, message: Fault | Recovered) -> None:
        self._add(Said(self._pipeline.t, wire.encode(message)))

    def _add(self, entry: Entry) -> None:
        if not self._ended:
            data = packed(entry)
            if self._queued_bytes + len(data) > self._max_bytes:
                self._ended = True
                log.warning(
                    "%s is full (--max-mb): recording has stopped, and the service goes on", self._path
                )
            elif self._queued_bytes - self._written_bytes > _MAX_UNWRITTEN_BYTES:
                self._fail("the disk is too slow")
            else:
                self._put(data)
                self._taped_s = entry.t
        if self._pipeline.t >= self._seconds:
            self._ended = True
            self.on_time()

    def _put(self, data: bytes) -> None:
        self._queued_bytes += len(data)
        self._queue.put(data)

    def _fail(self, reason: str) -> None:
        self._ended = True
        self._failure = f"{self._path} ends early ({reason}): record to another disk"
        log.warning("%s", self._failure)

    def _write(self) -> None:
        try:
            with os.fdopen(self._descriptor, "wb") as file:
                while data := self._queue.get():
                    file.write(data)
                    file.flush()  # so that a kill loses nothing
                    self._written_bytes += len(data)
                os.fsync(file)
        except OSError as error:
            self._fail(str(error.strerror))

    def close(self) -> None:
        self._queue.put(b"")
        self._thread.join()
        if self._failure:
            raise VapEdgeError(self._failure)
        log.info("%s holds %.1f s, in %.1f MB", self._path, self._taped_s, self._written_bytes / 1e6)
