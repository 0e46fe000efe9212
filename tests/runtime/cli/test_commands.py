import json
import shutil
import subprocess
import sys

import pytest
import soundfile

from tests.support.commands import assert_refused, json_lines, run
from tests.support.devices import alsa_environment
from tests.support.speech import dialogue, one_turn
from vap_edge import Pipeline
from vap_edge.demo import DIALOGUE, script
from vap_edge.ipc.wire import encode
from vap_edge.service.child import ChildService


def test_replay_prints_what_the_pipeline_gives(toy_model):
    with Pipeline(toy_model, channels=2) as pipeline:
        expected = [json.loads(encode(message)) for message in pipeline.push(dialogue())]
    assert json_lines(run("vap_edge", "replay", DIALOGUE, "--model", toy_model, "--frames")) == expected
    events = [message for message in expected if message["type"] != "frame"]
    with DIALOGUE.open("rb") as file:
        assert json_lines(run("vap_edge", "replay", "-", "--model", toy_model, stdin=file)) == events


def test_the_default_model_follows_the_demo_dialogue():
    messages = json_lines(run("vap_edge", "replay", DIALOGUE))
    decisive = [m for m in messages if m["type"] in ("take_turn", "duck", "resume", "yield_turn")]
    lines = script()
    first, last = (line for line in lines if (line.speaker, line.role) == ("user", "turn"))
    (okay,), (question,) = (
        [line for line in lines if line.role == r] for r in ("backchannel", "interruption")
    )
    expected = [
        ("take_turn", first.end_s, 2.0),
        ("duck", okay.start_s, 0.2),
        ("resume", okay.end_s - 0.2, 1.0),
        ("duck", question.start_s, 0.2),
        ("yield_turn", question.start_s, 1.0),
        ("take_turn", question.end_s, 2.0),
        ("take_turn", last.end_s, 2.0),
    ]
    assert [message["type"] for message in decisive] == [kind for kind, _, _ in expected]
    for message, (_, cause_s, within_s) in zip(decisive, expected, strict=True):
        assert 0 <= message["t"] - cause_s <= within_s, message


def test_listen_prints_a_service_until_it_ends(tmp_path, toy_model):
    soundfile.write(tmp_path / "a.wav", one_turn()[:16_000], 16_000)
    with ChildService(
        "--model", toy_model, "--input", tmp_path / "a.wav", "--wait-for-subscriber"
    ) as service:
        service.wait_until_ready()
        messages = json_lines(run("vap_edge", "listen", "--socket", service.socket))
    assert [message["type"] for message in messages] == ["hello", "speech_start"]


def test_onnx_runtime_keeps_no_telemetry(tmp_path, toy_model):
    assert json_lines(run("vap_edge", "replay", DIALOGUE, "--model", toy_model, env={"HOME": str(tmp_path)}))
    assert list(tmp_path.iterdir()) == []


def test_a_reader_that_leaves_early_gets_no_traceback(toy_model):
    command = [sys.executable, "-m", "vap_edge", "replay", DIALOGUE, "--frames", "--model", toy_model]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "COMMAND"),
        ("replay", "AUDIO"),
        ("run --device mic --input a.wav --socket s", "not allowed with"),
        ("replay missing.wav", "missing.wav (No such file"),
        ("replay empty.wav", "empty.wav is empty"),
        ("replay a.flac --model huge", "no model 'huge'"),
        ("replay a.flac --model damaged", "is damaged"),
        ("replay a.flac --config typo.toml", "did you mean 'model'"),
        ("run --input empty.wav --socket s", "empty.wav is empty"),
        ("run --device mic --socket s", "capture device 'mic'"),
        ("run --input a.flac --model toy --socket typo.toml", "not a socket"),
        ("status --socket s", "start `vap-edge run`"),
        ("listen --socket s", "start `vap-edge run`"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, toy_model, arguments, words):
    (tmp_path / "a.flac").symlink_to(DIALOGUE)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "typo.toml").write_text('modle = "lite"')
    (tmp_path / "toy").symlink_to(toy_model)
    (shutil.copytree(toy_model, tmp_path / "damaged") / "toy.onnx").write_bytes(b"cut short")
    assert_refused(
        run("vap_edge", *arguments.split(), cwd=tmp_path, env=alsa_environment(tmp_path, "")), words
    )
    assert not (tmp_path / "s").exists()
