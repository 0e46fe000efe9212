"""The shipped profiles through real libasound. Files stand in for the sound cards."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tomli

from tests.support.commands import PATIENCE_S
from tests.support.devices import alsa_environment
from vap_edge import load_config

TESTS = Path(__file__).parents[1]
PROFILES = TESTS.parent / "firmware_configs/alsa"
RECORD = """
pcm = alsaaudio.PCM(alsaaudio.PCM_CAPTURE, device=device, rate=rate, channels=channels, periodsize=160)
sys.stdout.buffer.write(pcm.read()[1])
"""
PLAY = """
pcm = alsaaudio.PCM(device=device, rate=rate, channels=channels, periodsize=480)
while period := sys.stdin.buffer.read(480 * 2 * channels):
    pcm.write(period)
pcm.close()
"""


def settings(profile):
    """The config that a profile's heading tells its user to write."""
    lines = re.findall(r"^#   (.+)$", (PROFILES / f"{profile}.conf").read_text(), re.MULTILINE)
    return load_config(tomli.loads("\n".join(lines))).audio


@pytest.fixture
def alsa(tmp_path):
    plugin = tmp_path / "cards.so"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-DPIC", TESTS / "support/sound_cards.c", "-o", plugin, "-lasound"],
        check=True,
    )

    def run(profile, cards, action, device, rate=48_000, channels=1, data=b""):
        """`cards` maps each name to what it records. What it plays is left in the file of that name."""
        config = f'pcm_type.hw {{ lib "{plugin}" }}\n' + (PROFILES / f"{profile}.conf").read_text()
        if "0_0" in cards:  # dsnoop itself asks the kernel about a card's name, but not about its number
            config = config.replace('card "Device"', "card 0")
        for name, recorded in cards.items():
            (tmp_path / f"{name}.in").write_bytes(recorded)
            files = f'file "{tmp_path / name}" infile "{tmp_path / name}.in"'
            config += f"pcm.{name} {{ type file slave.pcm {{ type null }} {files} format raw }}\n"
        code = f"import alsaaudio, sys\ndevice, rate, channels = {device, rate, channels}\n{action}"
        env = alsa_environment(tmp_path, config)
        return subprocess.run(
            [sys.executable, "-c", code], env=env, input=data, capture_output=True, timeout=PATIENCE_S
        )

    return run


@pytest.mark.parametrize(
    ("profile", "key", "card"),
    [
        ("usb-microphone", "device", "Device_0"),
        ("respeaker", "device", "ArrayUAC10_0"),
        ("playback-loopback", "agent_device", "Loopback_1"),
    ],
)
def test_capture_is_untouched_under_the_profile_s_own_settings(alsa, profile, key, card):
    audio, data = settings(profile), np.arange(9600, dtype="<i2").tobytes()
    channels = audio.channels or 1
    result = alsa(profile, {card: data}, RECORD, getattr(audio, key), audio.sample_rate, channels)
    assert result.stdout == data[: 160 * 2 * channels], result.stderr


@pytest.mark.parametrize("levels", [[1000], [3000, -1000]])
def test_the_loopback_gets_what_the_loudspeaker_does(alsa, tmp_path, levels):
    played = np.tile(np.array(levels, "<i2"), 9600).tobytes()
    cards = {"Speaker_0": b"", "Loopback_0": b""}
    result = alsa("playback-loopback", cards, PLAY, "vap_speaker", channels=len(levels), data=played)
    assert result.returncode == 0, result.stderr
    room, copy = (np.fromfile(tmp_path / card, "<i2") for card in cards)
    assert room.tolist() == [levels[0], levels[-1]] * 9600
    assert copy.tolist() == [1000] * 9600


def test_the_respeaker_plays_through_its_own_card(alsa, tmp_path):
    played = np.arange(960, dtype="<i2").tobytes()
    alsa("respeaker", {"ArrayUAC10_0": b""}, PLAY, "vap_speaker", 16_000, data=played)
    assert (tmp_path / "ArrayUAC10_0").read_bytes() == played


@pytest.mark.parametrize("device", [settings("shared-microphone").device, "vap_mic_shared"])
def test_dsnoop_takes_every_setting_and_lacks_only_a_real_card(alsa, device):
    assert (
        b"dsnoop plugin can be only connected to hw"
        in alsa("shared-microphone", {"0_0": b""}, RECORD, device).stderr
    )
