"""The same recording, however it is saved or piped, gives the same decisions."""

import functools
import shutil
import struct
import subprocess
from contextlib import closing

import numpy as np
import pytest
import soundfile

from tests.support.commands import json_lines, run
from tests.support.devices import raw_file_device
from tests.support.released import FROZEN_LITE
from tests.support.speech import dialogue, hiss, one_turn, to_int16
from vap_edge import Config
from vap_edge.tape.replay import Replay

DECISIVE = ("take_turn", "cancel", "duck", "resume", "yield_turn")
SECONDS = 17  # two turn ends, a backchannel and an interruption


def messages(path):
    with closing(Replay(str(path), None, Config(model=str(FROZEN_LITE)), {})) as replay:
        return [message for step in replay.steps() for message in step.messages]


def decisions(path):
    return [(message.type, message.t) for message in messages(path) if message.type in DECISIVE]


@functools.cache
def clip(rate):
    return dialogue(rate)[: SECONDS * rate]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "original.wav"
    soundfile.write(path, to_int16(clip(16_000)), 16_000)
    return path


@pytest.fixture(scope="module")
def expected(original):
    found = decisions(original)
    assert {kind for kind, _ in found} >= {"take_turn", "duck", "resume", "yield_turn"}
    return found


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", f"PCM_{bits}") for bits in (24, 32)),
        ("WAV", "FLOAT"),
        ("WAVEX", "PCM_24"),
        ("FLAC", "PCM_16"),
    ],
)
def test_lossless_formats_give_identical_frames(tmp_path, original, container, subtype):
    audio, rate = soundfile.read(original, dtype="float32" if subtype == "FLOAT" else "int16")
    soundfile.write(tmp_path / "a", audio, rate, subtype, format=container)
    assert messages(tmp_path / "a") == messages(original)


@pytest.mark.parametrize(
    ("container", "subtype", "rate"),
    [
        ("WAV", "PCM_U8", 16_000),
        ("WAV", "ULAW", 8_000),
        ("WAV", "PCM_16", 44_100),
        ("WAVEX", "PCM_24", 96_000),
        ("FLAC", "PCM_16", 8_000),
        ("OGG", "VORBIS", 16_000),
        ("MP3", "MPEG_LAYER_III", 44_100),
    ],
)
def test_other_rates_and_lossy_formats_give_the_same_decisions(tmp_path, expected, container, subtype, rate):
    soundfile.write(tmp_path / "a", clip(rate), rate, subtype, format=container)
    found = decisions(tmp_path / "a")
    assert [kind for kind, _ in found] == [kind for kind, _ in expected]
    for (kind, t), (_, expected_t) in zip(found, expected, strict=True):
        # `duck` follows the sound. The others wait for a probability that rises slowly.
        assert t == pytest.approx(expected_t, abs=0.2 if kind == "duck" else 0.8), kind


def with_sizes(path, riff_size, data_size):
    data = path.read_bytes()
    return data[:4] + struct.pack("<I", riff_size) + data[8:40] + struct.pack("<I", data_size) + data[44:]


@pytest.mark.parametrize(
    "sizes", [(0x80000024, 0x80000000), (0xFFFFFFFF,) * 2, (36, 0)], ids=["arecord", "ffmpeg", "no length"]
)
def test_a_killed_recorder_s_file_is_read_to_its_last_sample(tmp_path, original, expected, sizes):
    (tmp_path / "a.wav").write_bytes(with_sizes(original, *sizes) + b"\x01")
    assert decisions(tmp_path / "a.wav") == expected


@pytest.mark.parametrize(
    "command",
    [
        f"arecord -q -D mic -f S16_LE -r 16000 -c 2 -d {SECONDS}",
        "cat in.raw | sox -V1 -t raw -r 16000 -c 2 -e signed -b 16 - -b 24 -t wav -",
    ],
    ids=["arecord", "sox"],
)
def test_a_pipe_gives_the_same_decisions(tmp_path, expected, command):
    if not shutil.which("sox" if "sox" in command else "arecord"):
        pytest.skip("the program is not installed")
    env = raw_file_device(tmp_path, to_int16(clip(16_000)).tobytes())
    with subprocess.Popen(command, shell=True, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as source:
        found = json_lines(run("vap_edge", "replay", "-", "--model", FROZEN_LITE, stdin=source.stdout))
    assert [(message["type"], message["t"]) for message in found if message["type"] in DECISIVE] == expected


def test_one_microphone_dithered_onto_two_channels_is_the_user_alone(tmp_path):
    voice = np.pad(one_turn(), (16_000, 0))
    both = np.stack([voice + hiss(len(voice), -50, seed) for seed in (1, 2)], axis=1)
    soundfile.write(tmp_path / "a.wav", both, 16_000, "PCM_U8")
    assert [kind for kind, _ in decisions(tmp_path / "a.wav")] == ["take_turn"]
