import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from vap_edge.model.backends.offline_cores import prepare_onnx_runtime

# For the test modules that import ONNX Runtime themselves. Importing vap_edge turns its telemetry off too.
prepare_onnx_runtime()

# Under nohup or a shell's `&` these are ignored, and so they would be in each process that a test starts.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    from tests.support.toy_model import write_toy_model

    return write_toy_model(tmp_path_factory.mktemp("toy"))


@pytest.fixture
def short_path():
    """A temporary folder whose path leaves room for a socket's name, which `tmp_path` may not."""
    with tempfile.TemporaryDirectory(prefix="vap-") as folder:
        yield Path(folder)


@pytest.fixture
def start():
    """Starts a command with its output piped. It and its children end with the test."""
    processes = []

    def start(command, **options):
        options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True} | options
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
