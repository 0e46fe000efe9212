"""The real service, in its own process."""

import dataclasses
import json
import signal
import socket
import time

import numpy as np
import pytest
import soundfile

from tests.support.commands import json_lines, read_until, run
from tests.support.devices import Microphone, pulse_room
from tests.support.speech import one_turn, to_int16, types
from vap_edge import Pipeline, VapEdgeError, subscribe
from vap_edge.ipc.wire import encode
from vap_edge.service.child import ChildService


def unstamped(messages):
    return [dataclasses.replace(message, seq=None, captured=None) for message in messages]


@pytest.fixture
def endless(tmp_path, toy_model):
    """A service that hears silence for longer than any test."""
    soundfile.write(tmp_path / "silence.flac", np.zeros(600 * 8000, np.int16), 8000)
    with ChildService("--model", toy_model, "--input", tmp_path / "silence.flac") as service:
        yield service


def test_a_file_gives_every_client_exactly_what_replay_gives(tmp_path):
    audio = to_int16(one_turn(44_100))
    soundfile.write(tmp_path / "a.wav", audio, 44_100)
    with ChildService("--input", tmp_path / "a.wav", "--wait-for-subscriber") as service:
        with service.connect(frames=True) as client:
            hello, *live = client
        service.wait()
        assert not service.socket.exists()
    with Pipeline(sample_rate=44_100) as pipeline:
        assert unstamped(live) == pipeline.push(audio)
    assert (hello.protocol, hello.model, hello.backend, hello.state) == (1, "lite", "onnxruntime", "idle")
    assert [message.seq for message in live] == list(range(1, len(live) + 1))
    assert np.ptp([message.captured - message.t for message in live]) < 1e-3
    assert "take_turn" in types(live)


def test_speech_through_pulseaudio_and_libasound_matches_replay(short_path):
    speech = to_int16(one_turn(48_000))
    soundfile.write(short_path / "speech.wav", speech, 48_000)
    with (
        pulse_room(short_path) as room,
        ChildService("--device", "tapped", "--wait-for-subscriber", env=room.env) as service,
        service.connect(frames=True) as client,
    ):
        messages = iter(client)
        live = read_until(messages, "frame")
        room.play(short_path / "speech.wav")
        live += read_until(messages, "take_turn")
        service.process.terminate()
        live += messages
        service.wait()
        heard = room.tapped()
    assert np.array_equal(np.trim_zeros(heard), np.trim_zeros(speech))
    soundfile.write(short_path / "heard.wav", heard, 48_000)
    replay = json_lines(run("vap_edge", "replay", short_path / "heard.wav", "--frames"))
    assert [json.loads(encode(message)) for message in unstamped(live[1:])] == replay[: len(live) - 1]


def test_clients_steer_the_service_and_a_bad_one_disturbs_nobody(endless):
    with endless.connect() as client, socket.socket(socket.AF_UNIX) as bad:
        messages = iter(client)
        bad.connect(str(endless.socket))
        bad.sendall(b'\x00\xff\n{"type": "agent", "speaking": 3}\n')
        client.send({"type": "agent", "speaking": True})
        assert [message.type for message in read_until(messages, "speech_start")] == ["hello", "speech_start"]
        client.send({"type": "status"})
        status = next(messages)
        assert (status.state, status.clients, status.faults) == ("agent", 2, ())
        assert next(subscribe(endless.socket)).state == "agent"
        client.send({"type": "reset"})
        client.send({"type": "status"})
        end, status = read_until(messages, "status")
        assert (end.type, end.speaker, status.state) == ("speech_end", "agent", "idle")


def test_a_sensor_that_dies_does_not_leave_the_service_deaf(endless):
    def status(client):
        client.send({"type": "status"})
        return read_until(iter(client), "status")[-1]

    with endless.connect() as client:
        with endless.connect() as sensor:
            sensor.send({"type": "presence", "present": False})
            assert not status(sensor).present
        while status(client).clients > 1:
            time.sleep(0.01)
        assert status(client).present


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_stops_it_cleanly(endless, number):
    with endless.connect() as client:
        messages = iter(client)
        assert next(messages).type == "hello"
        endless.process.send_signal(number)
        assert list(messages) == []
    endless.wait()
    assert not endless.socket.exists()
    assert f"stopped by {number.name}" in endless.log()


def test_a_file_that_goes_bad_ends_the_service_with_an_error(tmp_path, toy_model):
    soundfile.write(tmp_path / "a.wav", np.r_[np.zeros(8000), np.nan], 8000, "FLOAT")
    with (
        ChildService("--model", toy_model, "--input", tmp_path / "a.wav") as service,
        pytest.raises(VapEdgeError, match=r"error: .*a\.wav.*NaN"),
    ):
        service.wait()


def test_a_microphone_that_overruns_and_is_unplugged_is_reported_and_recovers(tmp_path, toy_model):
    microphone = Microphone(tmp_path)
    with (
        ChildService("--model", toy_model, "--device", "mic", env=microphone.env) as service,
        service.connect(frames=True) as client,
    ):
        messages = iter(client)
        seen = read_until(messages, "frame")
        assert seen[-1].vad[0] > 0.9
        assert seen[-1].vad[1] == 0  # its second channel is not the agent

        service.process.send_signal(signal.SIGSTOP)
        time.sleep(1.0)  # twice the device's buffer
        service.process.send_signal(signal.SIGCONT)
        seen += read_until(messages, "gap")
        assert seen[-1].lost_s > 0.5

        microphone.unplug()
        seen += read_until(messages, "fault")
        assert (seen[-1].code, seen[-1].detail) == ("device_lost", "mic: No such device")
        client.send({"type": "status"})
        assert read_until(messages, "status")[-1].faults == ("device_lost",)

        microphone.plug_in()
        seen += read_until(messages, "recovered") + read_until(messages, "frame")
    assert "take_turn" not in types(seen)
    times = [message.t for message in seen[1:]]
    assert times == sorted(times)
