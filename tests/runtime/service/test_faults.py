"""Bad devices and bad clients, against the real service in its own process."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import soundfile

from tests.support.commands import crash_and_restart, json_lines, read_until, run, wait_until
from tests.support.devices import Microphone, pulse_room, raw_file_device
from tests.support.fault_rounds import survive
from tests.support.speech import echo_of, hiss, placed, said, to_int16, types
from vap_edge import Client, subscribe
from vap_edge.service.child import ChildService
from vap_edge.sources.device import GIVE_UP_S
from vap_edge_bench.field import clients

RATE = Microphone.RATE


@contextmanager
def serving(folder, model, env, *options, audio=""):
    (folder / "vap.toml").write_text(f'[audio]\ndevice = "mic"\n{audio}')
    with (
        ChildService("--model", model, "--config", folder / "vap.toml", *options, env=env) as service,
        service.connect(frames=True) as client,
    ):
        yield service, client, iter(client)


def status_of(client, messages):
    client.send({"type": "status"})
    return read_until(messages, "status")[-1]


def test_unplugging_overruns_and_kills_leave_no_hang_leak_or_false_turn(tmp_path):
    seen = survive(tmp_path, rounds=2)
    assert (seen["hello"], seen["take_turn"]) == (3, 0)
    assert seen["fault"] == seen["recovered"] >= 2


def test_a_busy_device_is_a_fault_until_it_is_free(tmp_path, toy_model):
    microphone = Microphone(tmp_path)
    microphone.set_busy(True)
    with serving(tmp_path, toy_model, microphone.env, "--wait-for-subscriber") as (service, _, messages):
        assert read_until(messages, "fault")[-1].code == "device_busy"
        assert next(subscribe(service.socket)).faults == ("device_busy",)
        checked = run("vap_edge", "status", "--socket", service.socket, "--check")
        assert (checked.returncode, "device_busy" in checked.stderr) == (1, True)
        microphone.set_busy(False)
        assert read_until(messages, "recovered")[-1].code == "device_busy"
        # It gives 44.1 kHz stereo, and the pipeline was made for the 48 kHz mono that we asked for.
        assert read_until(messages, "speech_start")[-1].speaker == "user"
        (status,) = json_lines(run("vap_edge", "status", "--socket", service.socket, "--check"))
        assert (status["faults"], status["barge_in"]) == ([], False)


def test_a_frozen_sound_server_does_not_freeze_the_service(short_path, toy_model):
    with (
        pulse_room(short_path) as room,
        serving(short_path, toy_model, room.env) as (service, _, messages),
    ):
        read_until(messages, "frame")
        room.process.send_signal(signal.SIGSTOP)
        assert read_until(messages, "fault")[-1].code == "device_stalled"
        time.sleep(GIVE_UP_S + 1)
        # `status` gives up well before the 30 s for which reopening would hold the GIL.
        (status,) = json_lines(run("vap_edge", "status", "--socket", service.socket))
        assert status["faults"] == ["device_stalled"]
        room.process.send_signal(signal.SIGCONT)
        assert read_until(messages, "recovered")[-1].code == "device_stalled"

        room.process.send_signal(signal.SIGSTOP)
        while read_until(messages, "fault")[-1].code != "device_stalled":
            pass  # on a busy machine, the service may have fallen behind too
        service.process.terminate()
        assert service.process.wait(25) == 0


def test_a_dead_microphone_is_named_and_decisions_go_on(tmp_path, toy_model):
    env = Microphone(tmp_path, np.zeros((RATE, 2), np.int16)).env
    with serving(tmp_path, toy_model, env, "--wait-for-subscriber", audio="dead_after_s = 1") as (
        _,
        client,
        messages,
    ):
        fault = read_until(messages, "fault")[-1]
        assert (fault.code, "zeros" in fault.detail) == ("microphone_silent", True)
        assert "recovered" not in types(read_until(messages, "frame") + read_until(messages, "frame"))
        status = status_of(client, messages)
        assert (status.faults, status.channel_levels_db) == (("microphone_silent",), (-120, -120))


def test_any_channels_of_a_large_array_can_be_chosen(tmp_path, toy_model):
    array = np.zeros((48_000, 16), np.int16)
    array[:, 15] = to_int16(hiss(48_000, -20))
    array = np.tile(array, (60, 1))  # a file is read at full speed, and must outlast the first frame
    audio = "user_channel = 9\nagent_channel = 15"
    with serving(
        tmp_path, toy_model, raw_file_device(tmp_path, array.tobytes()), "--wait-for-subscriber", audio=audio
    ) as (_, _, messages):
        hello, *_, frame = read_until(messages, "frame")
    assert hello.barge_in
    assert (frame.vad[0], frame.vad[1] > 0.9) == (0, True)


def test_the_agent_on_a_second_device_is_heard_and_its_echo_found(tmp_path, toy_model):
    played = placed(7, (0, said("agent", "turn", RATE)), rate=RATE)
    echo = echo_of(played, 0.15, rate=RATE)
    microphone = Microphone(tmp_path, *(to_int16(np.stack([0 * x, x], axis=1)) for x in (echo, played)))
    audio = 'agent_device = "playback"\nuser_channel = 1\nagent_channel = 1'
    with serving(tmp_path, toy_model, microphone.env, audio=audio) as (_, client, messages):
        assert next(messages).barge_in
        wait_until(lambda: 0.05 < (status_of(client, messages).echo_delay_s or 0) < 0.15)
        (tmp_path / "playback").unlink()
        assert read_until(messages, "fault")[-1].detail == "playback: No such device"


def test_a_client_that_dies_while_speaking_frees_the_floor(tmp_path, toy_model):
    with serving(tmp_path, toy_model, Microphone(tmp_path).env) as (service, client, messages):
        code = "import sys, vap_edge; c = vap_edge.Client(sys.argv[1]); c.send(sys.argv[2]); list(c)"
        speaking = '{"type": "agent", "speaking": true}'
        with subprocess.Popen([sys.executable, "-c", code, service.socket, speaking]) as speaker:
            wait_until(lambda: status_of(client, messages).state == "agent")
            service.connect().close()  # another client's leaving changes nothing
            assert status_of(client, messages).state == "agent"
            speaker.kill()
        wait_until(lambda: status_of(client, messages).state != "agent")
        client.send({"type": "agent_audio", "sample_rate": 16_000, "pcm": "AA=="})
        assert "odd number" in read_until(messages, "error")[-1].detail


def test_after_a_crash_a_client_reconnects_and_restores_what_it_had_said(tmp_path, toy_model):
    env = Microphone(tmp_path, np.zeros((RATE, 2), np.int16)).env
    with serving(tmp_path, toy_model, env) as (service, _, _), Client(service.socket, frames=True) as client:
        messages = iter(client)
        client.send({"type": "agent", "speaking": True})
        read_until(messages, "speech_start")
        crash_and_restart(service)
        read_until(messages, "hello")
        assert read_until(messages, "speech_start")[-1].speaker == "agent"
        read_until(messages, "frame")
        service.process.terminate()
        assert "hello" not in [message.type for message in messages]  # a clean stop ends the iteration


def test_among_fifty_clients_two_bad_ones_cost_the_others_no_event(tmp_path, toy_model):
    soundfile.write(tmp_path / "a.wav", placed(2, (0.1, said("user", "backchannel"))), 16_000)
    expected = json_lines(run("vap_edge", "replay", tmp_path / "a.wav", "--model", toy_model))
    outcome = clients.measure(50, str(tmp_path / "a.wav"), [f"--model={toy_model}"])
    assert (outcome.events, outcome.lost) == (len(expected), 0)
    assert expected
