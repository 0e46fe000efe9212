"""The main thread: it starts the other two, and serves the socket's clients."""

import dataclasses
import socket
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from vap_edge.errors import InputError
from vap_edge.ipc import wire
from vap_edge.ipc.server import Reply, Server
from vap_edge.messages import Frame, Group, Hello, Status
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Request, Subscribe
from vap_edge.service.inference import Batch, Inference
from vap_edge.service.microphone import GroupWatch, MicrophoneWatch
from vap_edge.service.pace import PaceWatch
from vap_edge.service.standing import Standing
from vap_edge.service.supervisor import Supervisor
from vap_edge.sources.capture import DeviceSource, FileSource, Source
from vap_edge.sources.ring import Ring

if TYPE_CHECKING:
    from vap_edge.service.metrics import Metrics
    from vap_edge.tape.writer import TapeWriter

MAX_LAG_S = 1.0
"""The ring's length: once inference is this far behind a device, it skips ahead."""


class Service:
    """With `wait_for_subscriber`, the source starts only when a client has sent `subscribe`."""

    def __init__(
        self,
        source: Source,
        pipeline: Pipeline,
        listener: socket.socket,
        wait_for_subscriber: bool = False,
        metrics: "Metrics | None" = None,
        tape: "TapeWriter | None" = None,
    ) -> None:
        self._source = source
        self._pipeline = pipeline
        self._ring = Ring(source.sample_rate, source.channels, MAX_LAG_S)
        self._server = Server(listener, self._greet, self._handle, self._leave)
        microphone: MicrophoneWatch | GroupWatch | None = None
        microphones = pipeline.roles.microphones
        if isinstance(source, DeviceSource) and pipeline.config.group.has_microphones:
            microphone = GroupWatch(source.sample_rate, microphones, source.audio.dead_after_s)
        elif isinstance(source, DeviceSource):
            (channel,) = microphones.values()
            microphone = MicrophoneWatch(source.sample_rate, channel, source.audio.dead_after_s)
        # A file waits for the model, and must give the events of `replay` on any machine.
        pace = None if isinstance(source, FileSource) else PaceWatch()
        self._inference = Inference(pipeline, self._ring, self._publish, microphone, tape, pace)
        self._ring.after_write = self._inference.step_if_idle
        if tape:
            tape.on_time = self.stop
        self._supervisor = Supervisor(f"{pipeline.manifest.name} on {pipeline.backend}, from {source.name}")
        self._metrics = metrics
        if metrics:
            metrics.watch(self._server)
        self._may_start = threading.Event()
        if not wait_for_subscriber:
            self._may_start.set()
        self._stop = threading.Event()
        self._finishing = False
        self._failures: list[Exception] = []
        self._outbox: deque[tuple[int, Batch]] = deque()
        # As they have been published, and as clients have been told.
        self._published_seq = 0
        self._published_summary = self._summary = self._inference.summary
        self._frames_wanted = False
        self._standing = Standing()

    def stop(self) -> None:
        """Make `run` return. Safe in a signal handler, and from any thread."""
        if not self._finishing:
            self._finishing = True
            self._server.wake()

    def run(self) -> None:
        """Serve until the audio ends or `stop` is called. Raises whatever ended another thread."""
        threads = [
            self._start("capture", self._capture, then=self._ring.close),
            self._start("inference", lambda: self._inference.run(self._stop), then=self.stop),
        ]
        try:
            self._supervisor.ready()
            while not self._finishing:
                self._server.poll(self._supervisor.tick_s)
                self._note_subscriptions()
                self._deliver()
                self._supervisor.tick(
                    self._summary.faults, self._source.busy_since, self._inference.busy_since
                )
        finally:
            self._finishing = True
            self._supervisor.stopping()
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

        thread = threading.Thread(target=guarded, name=name)
        thread.start()
        return thread

    def _capture(self) -> None:
        self._may_start.wait()
        self._source.fill(self._ring, self._stop)

    def _note_subscriptions(self) -> None:
        self._frames_wanted = self._server.wants_frames
        self._inference.audio_wanted = self._pipeline.config.socket.share_audio and self._server.wants_audio

    def _publish(self, batch: Batch) -> None:
        """On whichever thread ran the pipeline. Most hops give only a frame, which may not be wanted."""
        seq = self._published_seq
        self._published_seq += len(batch.messages)
        wanted = any(self._frames_wanted or not isinstance(message, Frame) for message in batch.messages)
        changed, self._published_summary = batch.summary != self._published_summary, batch.summary
        if wanted or changed or batch.answer or batch.audio:
            self._outbox.append((seq, batch))
            if changed or not self._server.send_if_idle(self._deliver):  # systemd may need to hear of it
                self._server.wake()
        if self._metrics:
            self._metrics.observe(batch)

    def _deliver(self) -> None:
        for _ in range(len(self._outbox)):
            last_seq, batch = self._outbox.popleft()
            self._summary = batch.summary
            captured = round(batch.captured, 6)
            if batch.audio:
                self._server.share_audio(wire.encode(batch.audio, captured=captured))
            for seq, message in enumerate(batch.messages, last_seq + 1):
                line = wire.encode(message, seq=seq, captured=captured)
                self._server.broadcast(line, isinstance(message, Frame), isinstance(message, Group))
            if batch.answer:
                reply, answer = batch.answer
                if isinstance(answer, Status):
                    clients = self._server.client_count
                    answer = dataclasses.replace(answer, seq=last_seq, captured=captured, clients=clients)
                reply(answer)

    def _greet(self) -> Hello:
        pipeline = self._pipeline
        return Hello(
            model=pipeline.manifest.name,
            backend=pipeline.backend,
            hop_s=pipeline.hop_s,
            **self._summary._asdict(),
        )

    def _handle(self, request: Request, reply: Reply) -> None:
        if isinstance(request, Subscribe):
            self._note_subscriptions()
            self._may_start.set()
            if request.audio and not self._pipeline.config.socket.share_audio:
                raise InputError(
                    "the service does not share audio: set socket.share_audio = true in its config"
                )
            return
        if self._inference.swamped:
            raise InputError("too many messages are waiting for the model: send fewer")
        self._standing.note(request, reply)
        self._inference.submit(request, reply)

    def _leave(self, reply: Reply, orderly: bool) -> None:
        for request in self._standing.taken_back(reply, orderly):
            self._inference.submit(request, reply)
