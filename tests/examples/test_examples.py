import itertools
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import PATIENCE_S, assert_refused
from tests.support.devices import alsa_environment
from tests.support.speech import dialogue, one_turn, placed, said, types
from tests.support.stepped import stepped_service
from vap_edge.requests import Agent, AgentAudio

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


def test_the_kiosk_answers_ducks_resumes_and_yields(short_path, start):
    loudspeaker = short_path / "played.raw"
    env = alsa_environment(
        short_path,
        "pcm.null { type null }\n"
        f'pcm.default {{ type file slave.pcm null file "{loudspeaker}" format raw }}',
    )
    over_the_reply = placed(30, (1.5, said("user", "backchannel")), (3.5, said("user", "interruption")))
    with stepped_service(short_path / "s") as service:
        kiosk = start([*KIOSK, short_path / "s"], env=env)

        def chunks():
            return [request for request in service.requests if isinstance(request, AgentAudio)]

        service.serve_until(lambda: service.requests)
        service.hear(one_turn())
        assert types(service.events)[-1] == "take_turn"
        heard = 0
        while "yield_turn" not in types(service.events):
            # The room's clock follows the kiosk's, whose chunks are 20 ms long.
            service.serve_until(lambda heard=heard: len(chunks()) > heard + 2)
            service.hear(over_the_reply[320 * heard : 320 * (heard + 1)])
            heard += 1
        service.serve_until(lambda: service.requests[-1] == Agent(speaking=False))
    assert kiosk.wait(PATIENCE_S) == 0
    assert [kind for kind in types(service.events) if kind in ACTIONS] == [
        *("take_turn", "duck", "resume", "duck", "yield_turn")
    ]
    pcm = b"".join(chunk.pcm for chunk in chunks())
    assert loudspeaker.read_bytes().startswith(pcm)
    text = runpy.run_path(KIOSK[1])["REPLIES"][0]
    whole = subprocess.run(["espeak-ng", "--stdout"], input=text.encode(), capture_output=True).stdout[44:]
    assert len(pcm) < len(whole)
    sent, full = (np.abs(np.frombuffer(x[: len(pcm)], "<i2").reshape(-1, 441)).max(1) for x in (pcm, whole))
    volumes = np.round(sent[full > 1000] / full[full > 1000], 1)
    assert [volume for volume, _ in itertools.groupby(volumes)] == [1, 0.3, 1, 0.3]
