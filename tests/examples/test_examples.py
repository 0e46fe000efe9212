import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import PATIENCE_S, assert_refused
from tests.support.speech import dialogue, types
from tests.support.stepped import stepped_service

EXAMPLES = Path(__file__).parents[2] / "examples"
KIOSK = [sys.executable, EXAMPLES / "kiosk.py"]
SHELL = [EXAMPLES / "client.sh"]
NODE = ["node", EXAMPLES / "client.mjs"]
ACTIONS = {
    "take_turn": "speak",
    "duck": "lower the volume",
    "resume": "restore the volume",
    "yield_turn": "stop",
}


@pytest.mark.parametrize("command", [SHELL, NODE], ids=["shell", "node"])
def test_a_client_acts_on_each_decision_and_ends_with_the_service(short_path, start, command):
    path = short_path / "a b,c:d"
    with stepped_service(path, channels=2) as service:
        client = start([*command, path])
        service.serve_until(lambda: service.requests)
        service.hear(dialogue())
    expected = [f"{event.t:g} s: {ACTIONS[event.type]}" for event in service.events if event.type in ACTIONS]
    assert client.communicate(timeout=PATIENCE_S)[0].splitlines() == ["connected", *expected]
    assert client.returncode == 0
    assert set(types(service.events)) >= set(ACTIONS)


@pytest.mark.parametrize("command", [KIOSK, SHELL, NODE], ids=["kiosk", "shell", "node"])
def test_without_a_service_each_names_the_socket(short_path, command):
    result = subprocess.run([*command, short_path / "s"], capture_output=True, text=True, timeout=PATIENCE_S)
    assert_refused(result, str(short_path / "s"))
