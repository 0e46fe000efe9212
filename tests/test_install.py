"""What a new user does: install into a fresh environment, and follow the README and the tutorial."""

import os
import re
import shlex
import signal
import subprocess
import sys
import zipfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import assert_refused, json_lines, run, wait_until
from tests.support.devices import Microphone, alsa_environment, cards
from tests.support.manual import ROOT, code_blocks, commands, shows
from tests.support.piped_room import RATE, PipedRoom, pipe_at
from tests.support.recognisers import WHISPER, mock_recogniser
from tests.support.speech import WORDS, dialogue, hiss, one_turn, to_int16, types
from vap_edge import Client
from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE

README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
INSTALL_PATIENCE_S = 900

# Loaded by every Python of the environment except pip's. It also moves the default socket, so that the
# manual's commands never meet a service that really runs on this machine.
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
        self.followed = []
        """The `pip` commands of the manual that have been run here."""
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

    events = json_lines(installation.run("vap-edge", "replay", Path(home).parent / "demo" / DIALOGUE.name))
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


class Reader:
    """Types a page's commands into a fresh clone. Those that keep running get a log for a terminal."""

    def __init__(self, installation, folder, start):
        self.installation, self.clone, self._start = installation, folder / "clone", start
        subprocess.run(["git", "clone", "--quiet", ROOT, self.clone], check=True)
        self.env = dict(installation.offline)
        self.running, self._logs = {}, {}
        self.instead = {}
        """For words of a command that can't be used here, such as a port that may be taken."""

    def type(self, line):
        """Returns what a command that ends has printed."""
        makefile = (ROOT / "Makefile").read_text()
        match words := [self.instead.get(word, word) for word in shlex.split(line, comments=True)]:
            # CI has done these itself, by the Makefile.
            case ["make", target]:
                assert re.search(rf"^{target}:", makefile, re.M)
            case ["sudo", "apt-get", "update"] | ["python3", "-m", "venv", ".venv-whisper"]:
                pass
            case ["sudo", "apt-get", "install", *names] | [".venv-whisper/bin/pip", "install", *names]:
                assert set(names) <= set(re.findall(r"[\w<-]+", makefile))
            # And `Installation` these.
            case ["python3", "-m", "venv", ".venv"] | [".", ".venv/bin/activate"]:
                pass
            case ["pip", *arguments]:
                if words not in self.installation.followed:
                    self.installation.pip(*arguments, cwd=self.clone)
                    self.installation.followed.append(words)
            case [".venv-whisper/bin/wyoming-faster-whisper", *_]:
                self._keep_running("recogniser", words, PYTHONPATH="")
                self.wait_for("recogniser", "Ready")
            case ["vap-edge", "run" as name, *_]:
                self._keep_running(name, words)
                self.wait_for(name, "ready on")
            case ["vap-edge", "listen" | "transcribe" as name, *_] | ["python", name]:
                self._keep_running(name, words)
            case ["vap-edge", "doctor", *options]:
                # By the real clock, it would rightly find the model too slow on a loaded machine.
                return self._run("python", ROOT / "tests/support/steady_clock.py", "doctor", *options)
            case _:
                return self._run("bash", "-o", "pipefail", "-c", line)
        return ""

    def _run(self, *command):
        result = self.installation.run(*command, cwd=self.clone, env=self.env)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def _keep_running(self, name, words, **variables):
        self._logs[name] = self.clone.with_name(f"{name}.log")
        with self._logs[name].open("w") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.clone, "env": self.env | variables}
            self.running[name] = self._start(words, **options)

    def printed(self, name):
        return self._logs[name].read_text()

    def wait_for(self, name, text):
        wait_until(lambda: text in self.printed(name) or self.running[name].poll() is not None)
        assert text in self.printed(name)

    @contextmanager
    def holding_back(self, name):
        self.running[name].send_signal(signal.SIGSTOP)
        yield
        self.running[name].send_signal(signal.SIGCONT)

    def stop_the_service(self, *followers):
        """These end with it."""
        self.running["run"].send_signal(signal.SIGINT)
        for name in ("run", *followers):
            assert self.running[name].wait(INSTALL_PATIENCE_S) == 0, self.printed(name)


@pytest.fixture
def reader(git, short_path, start):
    return Reader(git, short_path, start)


def test_the_readme_s_commands_run_and_its_kiosk_answers(reader, short_path):
    speech = one_turn(Microphone.RATE)
    sound = to_int16(speech + hiss(len(speech)))
    config = Path(Microphone(short_path, np.stack([sound, sound], axis=1)).env["ALSA_CONFIG_PATH"])
    default = "pcm.default { type asym capture.pcm mic playback.pcm { type null } }"
    config.write_text(f"{config.read_text()}\n{default}")
    reader.env["ALSA_CONFIG_PATH"] = str(config)
    (program,) = code_blocks(README, "python")
    (reader.clone / "kiosk.py").write_text(program)

    with mock_recogniser(short_path / "recogniser", lambda: "The train to the airport.") as recogniser:
        reader.instead = {"tcp://127.0.0.1:10300": recogniser.uri}
        printed = "".join(reader.type(line) for line, _ in commands(README))
        assert '"type":"take_turn"' in printed
        assert "[audio]" in printed
        reader.type("python kiosk.py")
        reader.wait_for("listen", '"type":"take_turn"')
        reader.wait_for("kiosk.py", "You said: The train")
        reader.stop_the_service("listen", "kiosk.py")


# Added to the tutorial's config. The sound alone would stop the agent before the word was recognised.
STOPPED_ONLY_BY_WORDS = """
[decisions]
short_claim_threshold = 0
min_interruption_s = 5
max_backchannel_s = 5
# This card takes a second to fall silent.
agent_backchannel_s = 3
"""


def talk_to_the_robot(room, reader):
    """`transcribe` is held back, or the words would come at another moment of the room's time on each run."""
    wait_until(lambda: room.status().clients == 5)
    room.run(1)
    room.add(dialogue(RATE)[RATE : round(5.1 * RATE), 0])  # with a hesitation
    with reader.holding_back("transcribe"):
        assert not room.run(4, until="take_turn")
        assert room.run(4, until="take_turn")
    assert "airport" in room.wait_for("utterance").text.lower()
    reader.wait_for("robot.py", "kiosk: ")

    room.events.clear()
    assert not room.run(5, until="take_turn", playing=True)
    status = room.status()
    assert (status.state, status.echo, status.barge_in) == ("agent", "leak", True)

    room.events.clear()
    room.add(read_audio(WORDS / "stop/01.opus", RATE)[:, 0])
    with reader.holding_back("transcribe"):
        assert room.run(1, until="duck", playing=True)
        assert room.run(2, until="speech_end", playing=True)
        assert room.status().state == "overlap"
    room.wait_for("yield_turn")
    wait_until(lambda: not room.take_playback(0) and "(stopped after " in reader.printed("robot.py"))

    assert room.run(6, until="take_turn")
    assert room.wait_for("utterance").text.lower().startswith("stop")
    assert types(room.events).count("take_turn") == 1
    wait_until(lambda: not room.take_playback(0) and reader.printed("robot.py").count("kiosk: ") == 2)


def test_the_tutorial_s_robot_listens_answers_and_is_stopped_by_a_word(reader, short_path):
    if not (WHISPER / ".converted").exists():
        pytest.skip("the recogniser is not installed: run `make whisper`")
    (reader.clone / ".venv-whisper").symlink_to(WHISPER)
    reader.instead = {"tiny-int8": str(WHISPER / "model"), "tcp://127.0.0.1:10300": f"unix://{short_path}/w"}
    default = "pcm.default { type asym capture.pcm mic playback.pcm speaker }"
    alsa = alsa_environment(short_path, cards(short_path, RATE, 1, "mic", "speaker") + default)
    reader.env["ALSA_CONFIG_PATH"] = alsa["ALSA_CONFIG_PATH"]
    microphone, loudspeaker = short_path / "mic", short_path / "speaker"
    microphone.write_bytes(to_int16(dialogue(RATE)[:, 0] + hiss(len(dialogue(RATE)))).tobytes())
    loudspeaker.touch()
    (program,) = code_blocks(TUTORIAL, "python")
    (reader.clone / "robot.py").write_text(program)

    to_come = {}
    with ExitStack() as opened:
        for line, shown in commands(TUTORIAL):
            if line.startswith("vap-edge run"):  # from here on, the test sets the pace
                assert any(loudspeaker.read_bytes())
                pipes = [opened.enter_context(pipe_at(path)) for path in (microphone, loudspeaker)]
                with (reader.clone / "robot.toml").open("a") as config:
                    config.write(STOPPED_ONLY_BY_WORDS)
            printed = reader.type(line)
            if started := reader.running.keys() - to_come.keys():
                to_come[started.pop()] = shown
            else:
                assert shows(printed, shown), printed
        client = opened.enter_context(Client(reader.installation.socket, frames=True, reconnect=False))
        talk_to_the_robot(PipedRoom(*pipes, client), reader)

    # The recogniser's spelling is not ours to promise.
    to_come["robot.py"] = re.sub(r"^user: .*", "user: ...", to_come["robot.py"], flags=re.M)
    for name, shown in to_come.items():
        assert shows(reader.printed(name), shown), reader.printed(name)
    assert "airport" not in reader.printed("transcribe") + reader.printed("run")
