"""The service's side of systemd's protocols, and what else a fleet configures."""

import os
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import PATIENCE_S, assert_refused, read_until, run, wait_until
from tests.support.devices import Microphone
from vap_edge import Client
from vap_edge.demo import DIALOGUE
from vap_edge.service.child import ChildService
from vap_edge.service.supervisor import Supervisor


@contextmanager
def manager(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(str(path))
        notices.settimeout(PATIENCE_S)
        yield notices


def notice_with(notices, words):
    while words not in (text := notices.recv(4096).decode()):
        pass
    return text


def test_an_activated_service_reports_a_missing_microphone_and_keeps_feeding_the_watchdog(
    short_path, toy_model
):
    microphone = Microphone(short_path)
    microphone.unplug()
    path = short_path / "s"
    with manager(short_path / "notify") as notices, (short_path / "journal").open("w") as journal:
        stream = os.fstat(journal.fileno())
        settings = [
            f"NOTIFY_SOCKET={short_path}/notify",
            "WATCHDOG_USEC=1000000",
            f"JOURNAL_STREAM={stream.st_dev}:{stream.st_ino}",
            f"ALSA_CONFIG_PATH={microphone.env['ALSA_CONFIG_PATH']}",
        ]
        command = ["systemd-socket-activate", "-l", path, *(f"--setenv={each}" for each in settings)]
        command += [sys.executable, "-m", "vap_edge", "run", "--model", toy_model, "--device", "mic"]
        with subprocess.Popen([*command, "--wait-for-device"], stderr=journal) as service:
            try:
                wait_until(lambda: "Listening on" in (short_path / "journal").read_text())
                with Client(path) as client:
                    assert notices.recv(4096).startswith(b"READY=1\nSTATUS=")
                    assert next(iter(client)).type == "hello"
                notice_with(notices, "STATUS=Fault: device_lost")
                notice_with(notices, "WATCHDOG=1")
                microphone.plug_in()
                notice_with(notices, "STATUS=Listening (toy on onnxruntime")
                service.terminate()
                notice_with(notices, "STOPPING=1")
                assert service.wait(PATIENCE_S) == 0
            finally:
                service.kill()
    assert path.is_socket()
    assert "\n<4>device_lost: " in (short_path / "journal").read_text()


def test_a_stuck_thread_starves_the_watchdog(short_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(short_path / "notify"))
    monkeypatch.setenv("WATCHDOG_USEC", "10000000")
    with manager(short_path / "notify") as notices:
        supervisor = Supervisor("toy")
        supervisor.tick((), None, -10.0)
        supervisor.stopping()
        supervisor.tick((), None, None)
        assert [notices.recv(99), notices.recv(99)] == [b"STOPPING=1", b"WATCHDOG=1"]


def test_it_keeps_to_its_cores_and_serves_metrics_on_loopback_alone(tmp_path, toy_model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    core = max(os.sched_getaffinity(0))
    (tmp_path / "vap.toml").write_text(f"[service]\ncpus = [{core}]\n[metrics]\nport = {port}")
    microphone = Microphone(tmp_path)
    options = "--config", tmp_path / "vap.toml", "--model", toy_model, "--device", "mic"
    with ChildService(*options, env=microphone.env) as service, service.connect(frames=True) as client:
        messages = iter(client)
        read_until(messages, "frame")
        microphone.unplug()
        read_until(messages, "fault")
        client.send({"type": "agent_audio", "sample_rate": 16_000, "pcm": "AA=="})
        client.send({"type": "status"})
        status = read_until(messages, "status")[-1]
        assert "agent_audio was dropped" in service.log()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/metrics") as response:
            lines = response.read().decode().splitlines()
        pid = service.process.pid
        assert os.sched_getaffinity(pid) == {core}
        assert f"0100007F:{port:04X} 00000000:0000 0A" in Path(f"/proc/{pid}/net/tcp").read_text()
    assert f"vap_edge_frames_total {status.frames}.0" in lines
    assert {'vap_edge_fault{code="device_lost"} 1.0', "vap_edge_clients 1.0"} <= set(lines)
    assert {"vap_edge_refused_messages_total 1.0", "vap_edge_refused_clients_total 0.0"} <= set(lines)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[service]\ncpus = [4000]", "service.cpus"),
        ("[metrics]\nport = {port}", "cannot serve metrics"),
        ('backend = "tensorrt"', "tensorrt"),
    ],
)
def test_what_cannot_be_had_is_an_error_and_never_ready(short_path, toy_model, config, words):
    with socket.create_server(("127.0.0.1", 0)) as taken, manager(short_path / "notify") as notices:
        (short_path / "vap.toml").write_text(config.format(port=taken.getsockname()[1]))
        options = "--config", short_path / "vap.toml", "--model", toy_model, "--socket", short_path / "s"
        env = os.environ | {"NOTIFY_SOCKET": str(short_path / "notify"), "CUDA_VISIBLE_DEVICES": ""}
        assert_refused(run("vap_edge", "run", "--input", DIALOGUE, *options, env=env), words)
        notices.setblocking(False)
        with pytest.raises(BlockingIOError):
            notices.recv(99)
