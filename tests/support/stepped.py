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

    def hear(self, samples):
        self._publish(self.pipeline.push(samples))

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
