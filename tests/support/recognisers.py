"""Wyoming speech recognisers: a mock that the test scripts, and the real one that `make test` installs."""

import os
import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from wyoming.asr import Transcript
from wyoming.event import read_event, write_event

from tests.support.commands import wait_until

WHISPER = Path(sys.prefix, "whisper")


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


def start_whisper(start, folder):
    """wyoming-faster-whisper with whisper-tiny. Returns its URI, and a function that waits for it."""
    if not (WHISPER / ".converted").exists():
        pytest.skip("the recogniser is not installed: run `make whisper`")
    path = folder / "whisper"
    command = [WHISPER / "bin/python", "-m", "wyoming_faster_whisper", "--uri", f"unix://{path}"]
    command += ["--model", WHISPER / "model", "--stt-library", "faster-whisper", "--local-files-only"]
    command += ["--data-dir", folder, "--beam-size", "1", "--cpu-threads", "1"]
    process = start(command, env={name: x for name, x in os.environ.items() if name != "PYTHONPATH"})

    def listens():
        assert process.poll() is None
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(path)) == 0

    return f"unix://{path}", lambda: wait_until(listens)
