"""The main thread: it starts the other two, and carries their messages to the socket's clients."""

import dataclasses
import socket
import threading
from collections import deque
from collections.abc import Callable

from vap_edge.audio.ring import Ring
from vap_edge.ipc import wire
from vap_edge.ipc.server import Reply, Server
from vap_edge.messages import Frame, Hello, Status
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Request, Subscribe
from vap_edge.service.inference import Batch, Inference
from vap_edge.service.sources import Source

MAX_LAG_S = 1.0
"""The ring's length: once inference is this far behind a device, it skips ahead."""
# A signal that lands on another thread does not interrupt our wait.
_SIGNAL_CHECK_S = 0.25


class Service:
    """With `wait_for_subscriber`, the source starts only when a client has sent `subscribe`."""

    def __init__(
        self, source: Source, pipeline: Pipeline, listener: socket.socket, wait_for_subscriber: bool = False
    ) -> None:
        self._source = source
        self._pipeline = pipeline
        self._ring = Ring(source.sample_rate, source.channels, MAX_LAG_S)
        self._server = Server(listener, self._greet, self._handle)
        self._inference = Inference(pipeline, self._ring, self._publish)
        self._may_start = threading.Event()
        if not wait_for_subscriber:
            self._may_start.set()
        self._stop = threading.Event()
        self._finishing = False
        self._failures: list[Exception] = []
        self._outbox: deque[tuple[int, Batch]] = deque()
        # As the inference thread has published them, and as clients have been told.
        self._published_seq = 0
        self._published_state = self._state = pipeline.state
        self._frames_wanted = False

    def stop(self) -> None:
        """Make `run` return. Safe in a signal handler, and from any thread."""
        self._finishing = True

    def run(self) -> None:
        """Serve until the audio ends or `stop` is called. Raises whatever ended another thread."""
        threads = [
            self._start("capture", self._capture, then=self._ring.close),
            self._start("inference", lambda: self._inference.run(self._stop), then=self.stop),
        ]
        try:
            while not self._finishing:
                self._server.poll(_SIGNAL_CHECK_S)
                self._frames_wanted = self._server.wants_frames
                self._deliver()
        finally:
            self._stop.set()
            self._may_start.set()
            self._ring.close()
            for thread in threads:
                thread.join()
            self._deliver()
            self._server.close()
        if self._failures:
            raise self._failures[0]

    def _start(self, name: str, work: Callable[[], None], then: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failures.append(error)
            finally:
                then()
                self._server.wake()

        thread = threading.Thread(target=guarded, name=name)
        thread.start()
        return thread

    def _capture(self) -> None:
        self._may_start.wait()
        self._source.fill(self._ring, self._stop)

    def _publish(self, batch: Batch) -> None:
        """On the inference thread. Most hops give only a frame, which is not worth a wake-up if unwanted."""
        seq = self._published_seq
        if batch.reply is None:
            self._published_seq += len(batch.messages)
        wanted = any(self._frames_wanted or not isinstance(message, Frame) for message in batch.messages)
        if wanted or batch.state != self._published_state:
            self._published_state = batch.state
            self._outbox.append((seq, batch))
            self._server.wake()

    def _deliver(self) -> None:
        for _ in range(len(self._outbox)):
            last_seq, batch = self._outbox.popleft()
            self._state = batch.state
            captured = round(batch.captured, 6)
            for seq, message in enumerate(batch.messages, last_seq + 1):
                if batch.reply and isinstance(message, Status):
                    clients = self._server.client_count
                    batch.reply(
                        dataclasses.replace(message, seq=last_seq, captured=captured, clients=clients)
                    )
                else:
                    line = wire.encode(message, seq=seq, captured=captured)
                    self._server.broadcast(line, isinstance(message, Frame))

    def _greet(self) -> Hello:
        pipeline = self._pipeline
        return Hello(
            model=pipeline.manifest.name, backend=pipeline.backend, hop_s=pipeline.hop_s, state=self._state
        )

    def _handle(self, request: Request, reply: Reply) -> None:
        if isinstance(request, Subscribe):
            self._frames_wanted = self._server.wants_frames
            self._may_start.set()
        else:
            self._inference.submit(request, reply)
