import os
import pty
import select
import subprocess
import sys

import pytest

from tests.support.commands import PATIENCE_S, assert_refused, crash_and_restart, run, wait_until
from tests.support.speech import dialogue
from vap_edge import Pipeline
from vap_edge.demo import DIALOGUE
from vap_edge.messages import Fault, Hello
from vap_edge.service.child import ChildService
from vap_edge.tools.monitor.state import State
from vap_edge.tools.monitor.view import View


@pytest.fixture
def state(toy_model):
    state = State()
    state.take(Hello(model="toy", backend="onnxruntime", hop_s=0.04, state="idle"), 0)
    with Pipeline(toy_model, channels=2) as pipeline:
        for message in [*pipeline.push(dialogue()[: 8 * 16_000]), pipeline.status()]:
            state.take(message, 0)
    return state


@pytest.mark.parametrize(("width", "height"), [(120, 40), (80, 24), (40, 10)])
def test_each_size_shows_levels_voices_and_decisions(state, width, height):
    screen = View(state, width, ascii_only=True).screen(height, answering=True).plain
    assert screen.isascii()
    assert len(screen.splitlines()) <= height
    assert all(word in screen for word in ("microphone", "user voice", "next", "take_turn"))


def test_a_fault_is_shown_as_plain_text_and_old_readings_go(state):
    state.take(Fault(t=9, code="device_lost", detail="[bold]\x1b[2J"), 0)
    assert "FAULT device_lost [bold]?[2J" in View(state, 80, False).screen(24, True).plain
    state.disconnect()
    screen = View(state, 80, False).screen(24, True).plain
    assert "has gone" in screen
    assert "user voice" not in screen


def test_the_monitor_outlives_its_service(toy_model):
    ours, theirs = pty.openpty()

    def wait_for(words):
        seen = bytearray()

        def shown():
            if select.select([ours], [], [], 0)[0]:
                seen.extend(os.read(ours, 1 << 16))
            return words in seen

        wait_until(shown)

    with ChildService("--model", toy_model, "--input", DIALOGUE, "--wait-for-subscriber") as service:
        service.wait_until_ready()
        command = [sys.executable, "-m", "vap_edge", "monitor", "--socket", service.socket]
        monitor = subprocess.Popen(command, stdin=theirs, stdout=theirs, env=os.environ | {"TERM": "xterm"})
        try:
            wait_for(b"latency")
            service.process.kill()
            wait_for(b"has gone")
            crash_and_restart(service)
            wait_for(b"user voice")
            os.write(ours, b"q")
            wait_for(b"\x1b[?1049l")  # back from the alternate screen
            assert monitor.wait(PATIENCE_S) == 0
        finally:
            monitor.kill()
            os.close(ours)
            os.close(theirs)


def test_without_a_terminal_it_names_listen():
    assert_refused(run("vap_edge", "monitor"), "listen")
