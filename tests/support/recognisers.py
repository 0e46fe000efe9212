"""Wyoming speech recognisers: a mock that the test scripts, and the real one that `make test` installs."""

import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from wyoming.asr import Transcript
from wyoming.event import read_event, write_event

WHISPER = Path(sys.prefix, "whisper")
"""The environment of wyoming-faster-whisper. Its folder `model` holds whisper-tiny."""


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        events = []
        with suppress(OSError):
            while event := read_event(self.rfile):
                events.append(event)
                if event.type == "audio-stop":
                    self.server.questions.append(events)
                    return self._send(self.server.answer())
        return None

    def _send(self, answer):
        if isinstance(answer, bytes):
            self.wfile.write(answer)
        else:
            write_event((Transcript(answer) if isinstance(answer, str) else answer).event(), self.wfile)


@contextmanager
def mock_recogniser(path, answer):
    """On that Unix socket, or else on loopback. `answer()` gives text, an event or raw bytes."""
    if path:
        server = socketserver.ThreadingUnixStreamServer(str(path), _Handler)
    else:
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
    server.uri = f"unix://{path}" if path else f"tcp://127.0.0.1:{server.server_address[1]}"
    server.answer, server.questions, server.daemon_threads = answer, [], True
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
            if path:
                path.unlink()
