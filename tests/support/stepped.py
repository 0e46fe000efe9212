"""The real server and pipeline, stepped by the test, so that no result depends on the machine's pace."""

from contextlib import contextmanager

from tests.support.commands import wait_until
from vap_edge import Pipeline
from vap_edge.ipc import wire
from vap_edge.ipc.listener import listening
from vap_edge.ipc.server import Server
from vap_edge.messages import Hello


class SteppedService:
    def __init__(self, listener, pipeline):
        self.pipeline = pipeline
        self.requests, self.events = [], []
        hello = Hello(model="lite", backend=pipeline.backend, hop_s=pipeline.hop_s, state="idle")
        self.server = Server(listener, lambda: hello, self._handle, lambda *_: None)

    def _handle(self, request, _):
        self.requests.append(request)
        self._publish(self.pipeline.send(request))

    def _publish(self, messages):
        for message in messages:
            self.server.broadcast(wire.encode(message), message.type == "frame")
        self.events += [message for message in messages if message.type != "frame"]

    def tell(self, *messages):
        """As if the pipeline had said them."""
        self._publish(messages)

    def hear(self, samples):
        while len(samples):
            needed = self.pipeline.samples_needed
            messages = self.pipeline.push(samples[:needed])
            if self.server.wants_audio and len(samples) >= needed:
                self.server.share_audio(wire.encode(self.pipeline.recent_audio.last_block()))
            self._publish(messages)
            samples = samples[needed:]

    def serve_until(self, condition):
        return wait_until(lambda: self.server.poll(0) or condition())


@contextmanager
def stepped_service(path, **options):
    with listening(path) as listener, Pipeline(**options) as pipeline:
        service = SteppedService(listener, pipeline)
        try:
            yield service
        finally:
            service.server.close()
