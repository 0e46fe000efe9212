"""Audio and words through the real service."""

import json
import socket
import urllib.request

import numpy as np
import pytest
import soundfile

from tests.support.commands import json_lines, read_until, run
from tests.support.devices import Microphone
from tests.support.speech import one_turn, to_int16
from vap_edge import Pipeline
from vap_edge.ipc.wire import encode
from vap_edge.service.child import ChildService

SECRET = "my password is swordfish"


@pytest.fixture
def serve(tmp_path, toy_model):
    soundfile.write(tmp_path / "a.wav", to_int16(one_turn(48_000)), 48_000)

    def serve(config):
        (tmp_path / "config.toml").write_text(config)
        options = "--model", toy_model, "--config", tmp_path / "config.toml", "--input", tmp_path / "a.wav"
        return ChildService(*options, "--wait-for-subscriber")

    return serve


def test_audio_goes_only_to_the_client_that_asks_and_is_the_pipelines(serve, toy_model):
    with (
        serve("socket.share_audio = true") as service,
        service.connect(audio=True) as client,
        service.connect() as other,
    ):
        messages, others = list(client), list(other)
    assert "take_turn" in {message.type for message in others}
    assert "user_audio" not in {message.type for message in others}
    blocks = [message for message in messages if message.type == "user_audio"]
    assert [block.t for block in blocks] == [round(0.04 * n, 6) for n in range(1, len(blocks) + 1)]
    with Pipeline(toy_model, 48_000) as pipeline:
        pipeline.push(to_int16(one_turn(48_000)))
        shared = np.frombuffer(b"".join(block.pcm for block in blocks), "<i2") / 32768
        np.testing.assert_array_equal(shared, pipeline.user_audio(0, pipeline.t))
    (pause,) = [index for index, message in enumerate(messages) if message.type == "speech_end"][-1:]
    assert (messages[pause - 1].type, messages[pause - 1].t) == ("user_audio", messages[pause].t)


def test_audio_needs_the_configs_consent(serve):
    with serve("") as service, service.connect(audio=True) as client:
        messages = list(client)
    assert "user_audio" not in {message.type for message in messages}
    (refusal,) = [message for message in messages if message.type == "error"]
    assert "socket.share_audio" in refusal.detail


def test_words_reach_clients_and_the_tape_but_not_the_log_or_the_metrics(tmp_path, toy_model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "config.toml").write_text(f"metrics.port = {port}")
    microphone = Microphone(tmp_path, to_int16(np.pad(one_turn(48_000), (0, 480_000))[:, None] * [1, 1]))
    tape = tmp_path / "a.tape"
    options = "--config", tmp_path / "config.toml", "--model", toy_model, "--device", "mic"
    with (
        ChildService(
            tape, *options, "--wait-for-subscriber", env=microphone.env, command="record"
        ) as service,
        service.connect() as client,
    ):
        client.send({"type": "expect", "answer": "short"})
        _, *told = read_until(client, "take_turn")
        client.send({"type": "transcript", "text": SECRET, "end": told[-1].end})
        told += read_until(client, "utterance")
        with socket.socket(socket.AF_UNIX) as peer:
            peer.connect(str(service.socket))
            peer.sendall(json.dumps({"type": "transcript", "text": SECRET * 500}).encode() + b"\n")
            with peer.makefile("rb") as lines:
                assert "10000 characters" in next(line for line in lines if b'"error"' in line).decode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/metrics") as response:
            metrics = response.read().decode()
        service.process.terminate()
        service.wait()
        assert "swordfish" not in service.log() + metrics
    assert told[-1].text == SECRET
    assert 'type="utterance"' in metrics
    replayed = json_lines(run("vap_edge", "replay", tape))
    assert replayed[: len(told)] == [json.loads(encode(each, seq=None, captured=None)) for each in told]
