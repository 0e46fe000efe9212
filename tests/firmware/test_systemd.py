"""The installer and the units, in a folder that stands in for the system's root."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from vap_edge import load_config

FIRMWARE = Path(__file__).parents[2] / "firmware_configs"
TRANSCRIBER = "vap-edge-transcribe.service"
BOARDS = sorted(path.stem for path in FIRMWARE.glob("boards/*.toml"))


def install(root, *options):
    command = [FIRMWARE / "install.sh", "--root", root, "--no-package", *options]
    return subprocess.run(command, capture_output=True, text=True)


def files(root):
    paths = (path for path in root.rglob("*") if path.is_symlink() or path.is_file())
    return {
        str(path.relative_to(root)): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in paths
        if "vap-edge" in str(path.relative_to(root))
    }


@pytest.fixture
def root(tmp_path):
    return tmp_path / "an image"


@pytest.mark.parametrize(
    ("options", "unit", "threshold"),
    [
        ([], "vap-edge.service", 20),
        (["--metrics"], "vap-edge.service", 25),
        (["--gpu"], "vap-edge.service", 25),
        (["--transcribe", "unix:///run/whisper/socket"], TRANSCRIBER, 10),
        (["--transcribe", "tcp://[::1]:10300"], TRANSCRIBER, 20),
        (["--transcribe", "tcp://whisper.example:10300"], TRANSCRIBER, 20),
    ],
)
def test_systemd_accepts_the_units_and_rates_the_sandbox(tmp_path, options, unit, threshold):
    assert install(tmp_path, *options).returncode == 0
    units = tmp_path / "etc/systemd/system"
    (tmp_path / "opt/vap-edge/bin").mkdir(parents=True)
    shutil.copy(shutil.which("true"), tmp_path / "opt/vap-edge/bin/vap-edge")
    (units / "sysinit.target").write_text("[Unit]\nDefaultDependencies=no\n")

    def analyze(*words):
        result = subprocess.run(
            ["systemd-analyze", f"--root={tmp_path}", *words], capture_output=True, text=True, cwd=units
        )
        assert (result.returncode, result.stderr) == (0, ""), result.stdout

    # Without this option, a misspelt key is no error.
    analyze("verify", "--recursive-errors=no", "--man=no", unit, "vap-edge.socket")
    analyze("security", "--offline=true", f"--threshold={threshold}", unit)


def test_the_transcriber_may_reach_only_its_latest_recogniser_and_needs_the_config_s_consent(root):
    allowed = {"tcp://192.0.2.7:1": ["192.0.2.7"], "tcp://localhost:1": ["localhost"], "unix:///run/a": []}
    for uri, addresses in allowed.items():
        assert "share_audio = true" in install(root, "--transcribe", uri).stderr
        text = "".join(path.read_text() for path in root.glob(f"etc/systemd/system/{TRANSCRIBER}.d/*"))
        assert re.findall("RECOGNISER=(.*)", text) == [uri]
        assert re.findall("IPAddressAllow=(.*)", text) == addresses
    config = root / "etc/vap-edge/config.toml"
    assert not load_config(config).socket.share_audio
    config.write_text("[socket]\nshare_audio = true")
    assert "share_audio" not in install(root).stderr


def test_the_gpu_unit_waits_for_the_power_mode_and_stops_piped_core_dumps(root):
    assert install(root, "--gpu").returncode == 0
    units = root / "etc/systemd/system"
    lines = [
        line
        for path in [units / "vap-edge.service", *units.glob("*.d/*")]
        for line in path.read_text().splitlines()
    ]
    assert "After=nvpmodel.service" in lines
    assert [line for line in lines if line.startswith("LimitCORE")] == ["LimitCORE=1"]


def test_a_second_run_changes_nothing_and_uninstalling_leaves_nothing(root):
    options = ["--gpu", "--metrics", "--board", BOARDS[0], "--transcribe", "tcp://localhost:10300"]
    assert install(root, *options).returncode == 0
    first = files(root)
    assert "etc/systemd/system/multi-user.target.wants/vap-edge.service" in first
    assert f"etc/systemd/system/multi-user.target.wants/{TRANSCRIBER}" in first
    assert "vap-edge:" in (root / "etc/passwd").read_text()
    assert install(root).returncode == 0
    assert files(root) == first
    for _ in range(2):
        assert install(root, "--uninstall").returncode == 0
        assert files(root) == {}


def test_an_edited_config_survives_everything(root):
    config = root / "etc/vap-edge/config.toml"
    install(root)
    assert load_config(config).model == "lite"
    config.write_text('model = "mine"')
    for options in ([], ["--board", BOARDS[0]], ["--uninstall"], [], ["--uninstall"]):
        assert install(root, *options).returncode == 0
        assert config.read_text() == 'model = "mine"'


def test_a_board_replaces_a_config_that_was_not_edited(root):
    for board in BOARDS:
        assert install(root, "--board", board).returncode == 0
        installed = (root / "etc/vap-edge/config.toml").read_text()
        assert installed == (FIRMWARE / f"boards/{board}.toml").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--board", "toaster"], "choose from"),
        (["--board"], "value"),
        (["-x"], "-x"),
        (["--python", "none"], "no Python"),
        (["--transcribe", "localhost:10300"], "tcp://HOST:PORT"),
        (["--transcribe", "tcp://localhost:10300\nUser=root"], "tcp://HOST:PORT"),
        (["--transcribe", "unix:///tmp/whisper"], "hides"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(root, options, words):
    result = install(root, *options)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert words in line
    assert not root.exists()
