"""The inference thread, which alone touches the pipeline."""

import dataclasses
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from vap_edge.audio.ring import Audio, Loss, Problem, Ring
from vap_edge.errors import BackendError, InputError
from vap_edge.ipc.server import Reply
from vap_edge.messages import Fault, Recovered, Status, TimedMessage, TurnState
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Request

MAX_WAITING_REQUESTS = 4096

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    messages: list[TimedMessage]
    captured: float
    state: TurnState
    """The turn state once these messages have been sent."""
    reply: Reply | None = None
    """Where the messages go, if they are for one client alone."""


class Inference:
    def __init__(self, pipeline: Pipeline, ring: Ring, publish: Callable[[Batch], None]) -> None:
        self._pipeline = pipeline
        self._ring = ring
        self._publish = publish
        self._requests: deque[tuple[Request, Reply]] = deque()
        self._faults: list[str] = []
        self._captured = time.monotonic()

    def submit(self, request: Request, reply: Reply) -> None:
        """From another thread: have a request applied, in order, before the next block of audio."""
        if len(self._requests) >= MAX_WAITING_REQUESTS:
            raise InputError("too many messages are waiting for the model: send fewer")
        self._requests.append((request, reply))
        self._ring.wake()

    def run(self, stop: threading.Event) -> None:
        """Until the audio ends or `stop` is set."""
        while not stop.is_set():
            # Only those that are waiting now, so that a flood of requests can't starve the audio.
            for _ in range(len(self._requests)):
                self._apply(*self._requests.popleft())
            try:
                item = self._ring.read(self._pipeline.samples_needed)
            except EOFError:
                return
            if isinstance(item, Audio):
                self._hear(item)
            elif isinstance(item, Loss):
                self._lose(item)

    def _emit(self, messages: list[TimedMessage], reply: Reply | None = None) -> None:
        self._publish(Batch(messages, self._captured, self._pipeline.state, reply))

    def _apply(self, request: Request, reply: Reply) -> None:
        match self._pipeline.send(request):
            case [Status() as status]:
                self._emit([dataclasses.replace(status, faults=tuple(self._faults))], reply)
            case messages:
                self._emit(messages)

    def _hear(self, audio: Audio) -> None:
        self._captured = audio.captured
        try:
            messages = self._pipeline.push(audio.samples)
        except InputError as error:
            self._lose(
                Loss(len(audio.samples) / self._pipeline.sample_rate, Problem("bad_audio", str(error)))
            )
        except BackendError as error:
            self._lose(Loss(0.0, Problem("backend_failed", str(error))))
        else:
            # Only a whole hop shows that the model works again.
            if messages and self._faults:
                log.info("recovered from %s", ", ".join(self._faults))
                messages[:0] = [Recovered(t=messages[0].t, code=code) for code in self._faults]
                self._faults.clear()
            self._emit(messages)

    def _lose(self, loss: Loss) -> None:
        messages: list[TimedMessage] = []
        if loss.problem and loss.problem.code not in self._faults:
            log.warning("%s: %s", *loss.problem)
            self._faults.append(loss.problem.code)
            messages.append(Fault(t=self._pipeline.t, code=loss.problem.code, detail=loss.problem.detail))
        self._emit(messages + self._pipeline.skip(loss.seconds))
