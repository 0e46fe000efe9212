"""The runtime on the aarch64 wheels that JetPack 6 gets, in the Orin boards' power modes."""

import pytest

from tests.support.commands import assert_refused, json_lines, run
from tests.support.orin import ENVIRONMENT, orin_python
from vap_edge.demo import DIALOGUE

pytestmark = pytest.mark.skipif(not ENVIRONMENT.exists(), reason="run `make aarch64-environment`, on Debian")

REPLAY = "-m", "vap_edge", "replay", DIALOGUE
ONE_HOP = "import numpy, vap_edge; print(vap_edge.Pipeline().push(numpy.zeros(640, 'int16'))[-1].type)"


def test_an_agx_orin_in_its_default_mode_gives_the_events_of_this_machine():
    result = orin_python("0-7", 12, *REPLAY, capture_output=True)
    events = json_lines(result)
    assert result.stderr == ""
    assert "take_turn" in {event["type"] for event in events}
    assert events == json_lines(run(*REPLAY[1:]))


@pytest.mark.parametrize(("online", "total"), [("0-3", 8), ("0-3", 6), ("0-5", 6)])
def test_the_model_runs_in_the_other_modes(online, total):
    result = orin_python(online, total, "-c", ONE_HOP, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "frame\n", "")


def test_onnx_runtime_by_itself_aborts_with_cores_off(tmp_path):
    """Once this fails, either the board's files are not being seen, or offline_cores.py can go."""
    code = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); import onnxruntime"
    result = orin_python("0-3", 8, "-c", code, capture_output=True, cwd=tmp_path)
    assert result.returncode < 0
    assert "Assertion" in result.stderr


def test_a_gap_in_the_cores_gets_one_line():
    assert_refused(orin_python("0-1,4-5", 8, *REPLAY, capture_output=True), "0-1,4-5", "power-mode max")
