"""What a new user does: install into a fresh environment outside the checkout, and follow the README."""

import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import assert_refused, json_lines, run, wait_until
from tests.support.devices import Microphone, alsa_environment
from tests.support.recognisers import mock_recogniser
from tests.support.speech import hiss, one_turn, to_int16
from vap_edge.demo import DIALOGUE

ROOT = Path(__file__).parents[1]
INSTALL_PATIENCE_S = 900

# Loaded by every Python of the environment except pip's. It also moves the default socket, so that the
# README's commands never meet a service that really runs on this machine.
OFFLINE = """
import os, pathlib, socket, sys
import vap_edge.ipc.paths

vap_edge.ipc.paths.SYSTEM_SOCKET = pathlib.Path({socket!r})

def refuse_network(event, arguments):
    opens = event == "socket.__new__" and arguments[1] in (socket.AF_INET, socket.AF_INET6)
    if opens or event == "socket.getaddrinfo":
        os.write(2, b"the network was used\\n")
        os._exit(99)

sys.addaudithook(refuse_network)
"""


class Installation:
    def __init__(self, folder):
        self.folder, self.socket = folder, folder / "events.sock"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        (folder / "offline").mkdir()
        (folder / "offline/sitecustomize.py").write_text(OFFLINE.format(socket=str(self.socket)))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.online = inherited | {"PATH": f"{folder}/venv/bin:{os.environ['PATH']}"}
        self.offline = self.online | {
            "PYTHONPATH": str(folder / "offline"),
            "PYTHONUNBUFFERED": "1",
            "ALSA_CONFIG_PATH": alsa_environment(folder, "")["ALSA_CONFIG_PATH"],
            **dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(folder / "home")),
        }

    def run(self, *command, **options):
        options = {"cwd": self.folder, "env": self.offline, "timeout": INSTALL_PATIENCE_S} | options
        return subprocess.run(command, capture_output=True, text=True, **options)

    def pip(self, *arguments, **options):
        result = self.run("pip", *arguments, env=self.online, **options)
        assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("wheel"))
    installation.pip("wheel", "--no-deps", ROOT)
    installation.pip("install", "--no-compile", *installation.folder.glob("*.whl"))
    return installation


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    """The last commit, not the working tree."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git clone")
    installation = Installation(tmp_path_factory.mktemp("git"))
    installation.pip("install", "--no-compile", f"git+{ROOT.as_uri()}")
    return installation


def test_the_wheel_is_8_mb_at_most_and_its_text_model_2(wheel):
    (path,) = wheel.folder.glob("*.whl")
    assert path.stat().st_size <= 8_000_000
    with zipfile.ZipFile(path) as archive:
        assert archive.getinfo("vap_edge/models/text.onnx").file_size <= 2_000_000


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_installation_does_the_main_job_offline_and_without_torch(source, request):
    installation = request.getfixturevalue(source)
    code = "import importlib.util as u, vap_edge; print(vap_edge.__file__, u.find_spec('torch'))"
    home, torch = installation.run("python", "-c", code).stdout.split()
    assert (Path(home).is_relative_to(installation.folder), torch) == (True, "None")
    assert installation.run("python", "-c", "import socket; socket.socket(socket.AF_INET)").returncode == 99

    dialogue = Path(home).parent / "demo" / DIALOGUE.name
    events = json_lines(installation.run("vap-edge", "replay", dialogue))
    assert {"take_turn", "duck", "resume", "yield_turn"} <= {event["type"] for event in events}
    if source == "wheel":
        assert events == json_lines(run("vap_edge", "replay", DIALOGUE))
    for command in ("vap-bench", "vap-export"):
        assert installation.run(command, "--help").returncode == 0


@pytest.mark.parametrize(
    ("extra", "command"),
    [
        ("alsa", ["vap-edge", "run", "--device", "mic"]),
        ("alsa", ["vap-edge", "doctor", "--device", "mic"]),
        ("plot", ["vap-edge", "plot", DIALOGUE, "-o", "a.png"]),
        ("export", ["vap-export", "build", "lite", "-o", "bundle"]),
    ],
)
def test_a_command_that_lacks_its_extra_names_it(wheel, extra, command):
    assert_refused(wheel.run(*command), f"'{extra}' extra")


def test_the_pipecat_analyzer_names_its_extra(wheel):
    assert "'pipecat' extra" in wheel.run("python", "-c", "import vap_edge.pipecat").stderr.splitlines()[-1]


def readme_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)


@pytest.fixture
def recogniser(short_path):
    with mock_recogniser(short_path / "recogniser", lambda: "The train to the airport.") as server:
        yield server


def test_the_readme_s_commands_and_python_run(git, start, recogniser):
    clone = git.folder / "clone"
    subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
    speech = one_turn(Microphone.RATE)
    sound = to_int16(speech + hiss(len(speech)))
    config = Path(Microphone(git.folder, np.stack([sound, sound], axis=1)).env["ALSA_CONFIG_PATH"])
    default = "pcm.default { type asym capture.pcm mic playback.pcm { type null } }"
    config.write_text(f"{config.read_text()}\n{default}")
    options = {"cwd": clone, "env": git.offline}

    followers, ran = [], set()
    for line in "".join(readme_blocks("sh")).splitlines():
        match words := [word for word in shlex.split(line, comments=True) if word != "&"]:
            case []:
                continue
            case ["make", target, *_]:  # CI runs `make demo` and `make test` itself
                assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.M)
            case ["pip", *arguments]:
                git.pip(*arguments, cwd=clone)
            case ["vap-edge", "run", *_]:
                service = start(words, **options)
                wait_until(lambda service=service: git.socket.exists() or service.poll() is not None)
                assert service.poll() is None
            case ["vap-edge", "listen", *_]:
                followers.append((start(words, **options), '"type":"take_turn"'))
            case ["vap-edge", "transcribe", _, *rest]:
                start([*words[:2], recogniser.uri, *rest], **options)
            case ["vap-edge", "doctor", *_]:
                # On a loaded machine it may rightly end with something to fix instead of a config.
                result = git.run(*words, **options)
                assert "[audio]" in result.stdout or (result.returncode == 1 and "missed:" in result.stdout)
            case _:
                result = git.run(*words, **options)
                assert (result.returncode, bool(result.stdout)) == (0, True), result.stderr
        ran.add(words[1])
    assert {"install", "replay", "run", "listen", "transcribe"} <= ran

    for code in readme_blocks("python"):
        if "Client" in code:
            followers.append((start(["python", "-c", code], **options), "You said: The train"))
        else:
            result = git.run("python", "-c", code, **options)
            assert "take_turn" in result.stdout, result.stderr
    assert len(followers) >= 2
    for follower, expected in followers:
        os.set_blocking(follower.stdout.fileno(), False)
        wait_until(
            lambda output=follower.stdout.buffer, word=expected: word.encode() in (output.read() or b"")
        )
    service.terminate()
    for process in (service, *(follower for follower, _ in followers)):
        assert process.wait(INSTALL_PATIENCE_S) == 0
