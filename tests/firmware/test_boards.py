"""The board presets, and the choice of a power mode."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import gpu
from tests.support.commands import assert_refused
from vap_edge import Pipeline, load_config
from vap_edge.model.bundle import load_bundle
from vap_edge_export.tensorrt.install import install_engine

FIRMWARE = Path(__file__).parents[2] / "firmware_configs"
NANO, AGX = ["15W", "25W", "MAXN_SUPER"], ["MAXN", "MODE_15W", "MODE_30W", "MODE_50W"]
NVPMODEL = """#!/bin/sh
cd "$(dirname "$2")"
case $3 in
-q) echo "NV Power Mode: $(sed -n "$(($(cat mode) + 1))p" names)"; cat mode ;;
-m) [ -e needs-reboot ] || echo "$4" >mode ;;
esac
"""


@pytest.mark.parametrize("board", ["orin-nano", "orin-nx", "agx-orin", "thor", "cpu"])
def test_a_preset_runs_once_its_model_is_installed(board, toy_model, tmp_path, monkeypatch):
    gpu.use(gpu.SIMULATED, monkeypatch)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    gpu.retarget(toy_model, tmp_path / "vap-edge/models/mimi")
    install_engine(load_bundle("mimi"))
    config = load_config(FIRMWARE / f"boards/{board}.toml")
    assert not config.audio.microphone_cancels_echo  # that depends on the microphone, not the board
    with Pipeline(config=config) as pipeline:
        assert pipeline.backend == ("onnxruntime" if board == "cpu" else "tensorrt")
        assert pipeline.push(np.zeros(16_000, np.int16))[-1].t == 1


@pytest.fixture
def power_mode(tmp_path):
    (tmp_path / "mode").write_text("1\n")
    for name, script in {
        "nvpmodel": NVPMODEL,
        "jetson_clocks": f"#!/bin/sh\ntouch '{tmp_path}/pinned'\n",
    }.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)

    def run(names, *arguments):
        modes = [
            f"< POWER_MODEL ID={number} NAME={name} >\r\nCPU_ONLINE CORE_0 1\n"
            for number, name in enumerate(names)
        ]
        (tmp_path / "conf").write_text("# < POWER_MODEL ID=9 NAME=MAXN_SUPER >\n" + "".join(modes))
        (tmp_path / "names").write_text("\n".join(names) + "\n")
        command = [FIRMWARE / "jetson/power-mode", "--conf", tmp_path / "conf", *arguments]
        env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("names", "wanted", "number"),
    [
        (NANO, "max", 2),
        (NANO, "15w", 0),
        (AGX, "max", 0),
        (AGX, "30W", 2),
        (AGX, "MODE_50W", 3),
        (["15W", "7W"], "max", 0),
    ],
)
def test_a_mode_is_chosen_by_name(power_mode, tmp_path, names, wanted, number):
    assert power_mode(names, wanted).stdout == f"{names[number]}\n"
    assert int((tmp_path / "mode").read_text()) == number
    assert not (tmp_path / "pinned").exists()


def test_listing_and_pinning(power_mode, tmp_path):
    assert power_mode(NANO).stdout == "15W\n25W (current)\nMAXN_SUPER\n"
    assert power_mode(NANO, "--pin-clocks", "25W").returncode == 0
    assert (tmp_path / "pinned").exists()


def test_a_mode_that_was_not_set_is_an_error(power_mode, tmp_path):
    assert_refused(power_mode(NANO, "MAXN"), "15W 25W MAXN_SUPER")
    assert_refused(power_mode([], "max"), "no power mode")
    (tmp_path / "needs-reboot").touch()
    assert_refused(power_mode(NANO, "max"), "still 25W", "reboot")
