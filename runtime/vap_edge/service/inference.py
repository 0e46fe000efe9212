"""Giving the pipeline the ring's audio and the clients' requests, on one thread at a time."""

import dataclasses
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vap_edge.audio.samples import decibels
from vap_edge.errors import BackendError, FatalBackendError, InputError
from vap_edge.ipc.server import Reply
from vap_edge.logs import Recurring
from vap_edge.messages import Error, Fault, Recovered, Status, TimedMessage, UserAudio
from vap_edge.pipeline import Pipeline
from vap_edge.requests import AgentAudio, GetStatus, Request
from vap_edge.service.microphone import GroupWatch, MicrophoneWatch
from vap_edge.service.pace import PaceWatch
from vap_edge.sources.ring import Audio, Loss, Problem, Ring
from vap_edge.status import Summary

if TYPE_CHECKING:
    from vap_edge.tape.writer import TapeWriter

MAX_WAITING_REQUESTS = 4096
_LEVEL_WINDOW_S = 0.25
# A sound server that comes back hands over all that it has held at once, which is more than the ring takes.
_SETTLING_S = 3.0
# After a step that outlasts its block, the capture thread only captures for this long, so as to miss nothing.
_WARY_S = 30.0

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    messages: list[TimedMessage]
    """For every client."""
    captured: float
    summary: Summary
    """Once these messages have been sent."""
    answer: tuple[Reply, Status | Error] | None = None
    """For one client alone."""
    audio: UserAudio | None = None
    """For the clients that have asked for it, before the messages."""


class Inference:
    def __init__(
        self,
        pipeline: Pipeline,
        ring: Ring,
        publish: Callable[[Batch], None],
        microphone: MicrophoneWatch | GroupWatch | None = None,
        tape: "TapeWriter | None" = None,
        pace: PaceWatch | None = None,
    ) -> None:
        self._pipeline = pipeline
        self._ring = ring
        self._publish = publish
        self._microphone = microphone
        self._tape = tape
        self._requests: deque[tuple[Request, Reply]] = deque()
        self._faults: list[str] = []
        self._pace = pace
        self._settled = 0.0  # until then, gaps are part of the fault that has just ended
        self._advisories: list[Problem] = []
        self._gaps, self._refused_audio = Recurring(log), Recurring(log)
        self._captured = time.monotonic()
        self._working = threading.Lock()
        # Other programs can hold a GPU for any time, with no warning.
        self._wary_until = math.inf if pipeline.backend == "tensorrt" else 0.0
        self.audio_wanted = False
        self.busy_since: float | None = None
        """When the present piece of work began, or None while there is none."""

    @property
    def summary(self) -> Summary:
        """The pipeline's, with the faults of the source and the backend too."""
        summary = self._pipeline.summary()
        faults = (*self._faults, *(advisory.code for advisory in self._advisories))
        return summary._replace(faults=faults + summary.faults) if faults else summary

    @property
    def swamped(self) -> bool:
        return len(self._requests) >= MAX_WAITING_REQUESTS

    def submit(self, request: Request, reply: Reply) -> None:
        """From another thread: have a request applied, in order, before the next block of audio."""
        self._requests.append((request, reply))
        self._ring.wake()

    def run(self, stop: threading.Event) -> None:
        """Until the audio ends or `stop` is set."""
        while not stop.is_set():
            with self._working:
                # Only those that are waiting now, so that a flood of requests can't starve the audio.
                for _ in range(len(self._requests)):
                    self.busy_since = time.monotonic()
                    self._apply(*self._requests.popleft())
                try:
                    if self._step():
                        continue
                except EOFError:
                    return
            self._ring.wait()

    def step_if_idle(self) -> None:
        """On the capture thread: take one block there, which spares a wake-up. Any more are for `run`."""
        ring, pipeline = self._ring, self._pipeline
        if not ring.holds(pipeline.samples_needed):
            return
        idle = not self._requests and time.monotonic() > self._wary_until
        if idle and self._working.acquire(blocking=False):
            try:
                with suppress(EOFError):
                    self._step()
            finally:
                self._working.release()
        if ring.holds(pipeline.samples_needed):
            ring.wake()

    def _step(self) -> bool:
        """Whether the ring had a block or a loss."""
        self.busy_since = began = time.monotonic()
        item = self._ring.read(self._pipeline.samples_needed)
        if isinstance(item, Audio):
            self._hear(item)
        elif isinstance(item, Loss):
            self._lose(item)
        self.busy_since = None
        if (now := time.monotonic()) - began > self._pipeline.manifest.block_s:
            self._wary_until = max(self._wary_until, now + _WARY_S)
        return item is not None

    def _emit(self, messages: list[TimedMessage], answer: tuple[Reply, Status | Error] | None = None) -> None:
        self._send_out(Batch(messages, self._captured, self.summary, answer))

    def _send_out(self, batch: Batch) -> None:
        for message in batch.messages:
            if isinstance(message, Fault):
                log.warning("%s: %s", message.code, message.detail)
            elif isinstance(message, Recovered):
                log.info("recovered from %s", message.code)
        self._publish(batch)

    def _apply(self, request: Request, reply: Reply) -> None:
        if self._tape and not isinstance(request, GetStatus):
            self._tape.sent(request)
        try:
            messages = self._pipeline.send(request)
        except InputError as error:
            if isinstance(request, AgentAudio):  # its sender may not be reading, and the cost is false turns
                self._refused_audio.warn(f"a client's agent_audio was dropped: {error}")
            self._emit([], (reply, Error(detail=str(error))))
            return
        except BackendError as error:
            self._backend_failed(error)
            return
        match messages:
            case [Status() as status]:
                powers = np.nan_to_num(self._ring.recent_power(_LEVEL_WINDOW_S)).tolist()
                levels_db = tuple(map(decibels, powers))
                status = dataclasses.replace(status, faults=self.summary.faults, channel_levels_db=levels_db)
                self._emit([], (reply, status))
            case _:
                self._emit(messages)

    def _hear(self, audio: Audio) -> None:
        self._captured = audio.captured
        ends_block = len(audio.samples) >= self._pipeline.samples_needed
        try:
            messages = self._pipeline.push(audio.samples)
        except InputError as error:
            self._lose(
                Loss(len(audio.samples) / self._pipeline.sample_rate, Problem("bad_audio", str(error)))
            )
        except BackendError as error:
            if self._tape:
                self._tape.heard(audio.samples, failed=True)
            self._backend_failed(error)
        else:
            # Only a whole hop shows that the model works again.
            if messages and self._faults:
                messages[:0] = [self._recovered(code, messages[0].t) for code in self._faults]
                self._faults.clear()
                self._settled = time.monotonic() + _SETTLING_S
            shared = self._pipeline.recent_audio.last_block() if self.audio_wanted and ends_block else None
            self._send_out(Batch(messages, self._captured, self.summary, audio=shared))
            if self._tape:
                self._tape.heard(audio.samples)
            if self._microphone:
                self._microphone.hear(audio.samples)
            if self._pace:
                self._pace.hear(self._pipeline.t, time.monotonic() - audio.captured)
            self._advise()

    def _backend_failed(self, error: BackendError) -> None:
        """Clients hear of it first. A fatal error then ends the service, so that systemd starts another."""
        self._lose(Loss(0.0, Problem("backend_failed", str(error))))
        if isinstance(error, FatalBackendError):
            raise error

    def _advise(self) -> None:
        """Announce the faults through which decisions go on."""
        problems = [watch.problem for watch in (self._microphone, self._pace) if watch and watch.problem]
        if problems != self._advisories:
            before, self._advisories = self._advisories, problems
            ended = [self._recovered(old.code, self._pipeline.t) for old in before if old not in problems]
            self._emit([*ended, *(self._fault(new) for new in problems if new not in before)])

    def _lose(self, loss: Loss) -> None:
        messages: list[TimedMessage] = []
        if loss.problem and loss.problem.code not in self._faults:
            self._faults.append(loss.problem.code)
            messages.append(self._fault(loss.problem))
        self._emit(messages + self._pipeline.skip(loss.seconds))
        if self._tape:
            self._tape.lost(loss.seconds)
        explained = bool(self._faults) or time.monotonic() < self._settled
        if not explained:
            cause = "the model fell behind" if loss.outrun else "capture was interrupted"
            self._gaps.warn(f"{loss.seconds:.2f} s of audio were lost: {cause}")
        if self._pace:
            self._pace.lose(self._pipeline.t, loss, explained)
            self._advise()

    def _fault(self, problem: Problem) -> Fault:
        fault = Fault(t=self._pipeline.t, code=problem.code, detail=problem.detail)
        if self._tape:
            self._tape.said(fault)
        return fault

    def _recovered(self, code: str, t: float) -> Recovered:
        recovered = Recovered(t=t, code=code)
        if self._tape:
            self._tape.said(recovered)
        return recovered
