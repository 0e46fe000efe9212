"""Long replies, clients that leave, and too many of them, against the real service."""

import asyncio
import json
import resource
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import soundfile

from tests.support.commands import read_until, run, wait_until
from tests.support.speech import hiss, to_int16
from vap_edge import AsyncClient, Client
from vap_edge.errors import InputError
from vap_edge.ipc import wire
from vap_edge.ipc.limits import MAX_LINE_BYTES
from vap_edge.ipc.session import Session
from vap_edge.requests import Agent, AgentAudio, Subscribe
from vap_edge.service.child import ChildService
from vap_edge.service.standing import Standing

RATE = 24_000
REPLY = AgentAudio(sample_rate=RATE, pcm=to_int16(hiss(100 * RATE + 1, -20)).tobytes())


@pytest.fixture(scope="module")
def silence(tmp_path_factory):
    path = tmp_path_factory.mktemp("clients") / "silence.flac"
    soundfile.write(path, np.zeros(600 * 8000, np.int16), 8000)
    return path


@pytest.fixture
def service(silence, toy_model):
    with ChildService("--model", toy_model, "--input", silence) as service:
        yield service


def status(client):
    client.send({"type": "status"})
    return read_until(iter(client), "status")[-1]


def test_a_long_reply_is_split_between_samples():
    lines = Session("s", Subscribe(), None).lines_for(REPLY).splitlines()
    pieces = [wire.decode_request(line).pcm for line in lines]
    assert max(map(len, lines)) < MAX_LINE_BYTES
    assert not any(len(piece) % 2 for piece in pieces)
    assert b"".join(pieces) == REPLY.pcm


@pytest.mark.parametrize(
    ("pcm", "words"), [(REPLY.pcm * 2, "120 s"), (REPLY.pcm[1:], "odd")], ids=["long", "odd"]
)
def test_a_reply_that_the_service_would_take_in_part_is_refused_whole(pcm, words):
    with pytest.raises(InputError, match=words):
        Session("s", Subscribe(), None).lines_for(AgentAudio(sample_rate=RATE, pcm=pcm))


SHORTER = AgentAudio(sample_rate=8000, pcm=REPLY.pcm[: 2 * 8000 * 110])


def closes(path, fail=False):
    with suppress(KeyError), Client(path) as client:
        client.send(SHORTER)
        if fail:
            raise KeyError


def closes_async(path, fail=False):
    async def speak():
        async with AsyncClient(path) as client:
            await client.send(SHORTER)
            if fail:
                raise KeyError

    with suppress(KeyError):
        asyncio.run(speak())


def shuts_down_first(path):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(path))
        peer.sendall(Session("s", Subscribe(), None).lines_for(SHORTER) + b'{"type": "status"}')
        peer.shutdown(socket.SHUT_WR)  # which is what ends that last line
        next(line for line in peer.makefile("rb") if json.loads(line)["type"] == "status")


def is_killed(path):
    code = (
        "import os, sys, vap_edge; client = vap_edge.Client(sys.argv[1]); "
        "client.send({'type': 'agent_audio', 'sample_rate': 8000, 'pcm': sys.stdin.buffer.read()}); "
        "os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code, path], input=SHORTER.pcm).returncode == -9


def test_a_reply_outlives_a_client_that_closes_and_not_one_that_dies(service):
    def plays_on(leave, *arguments):
        leave(service.socket, *arguments)
        left = wait_until(lambda: (now := status(watcher)).clients == 1 and now)
        later = wait_until(lambda: (now := status(watcher)).t > left.t + 0.1 and now)
        watcher.send({"type": "reset"})
        return later.levels_db[1] > -60

    with service.connect() as watcher:
        assert [plays_on(leave) for leave in (closes, closes_async, shuts_down_first)] == [True] * 3
        assert [plays_on(is_killed), plays_on(closes, True), plays_on(closes_async, True)] == [False] * 3
    assert "dropped" not in service.log()


def test_a_client_that_dies_takes_back_only_its_own_word():
    standing, audio = Standing(), AgentAudio(sample_rate=RATE, pcm=b"\0\0")
    standing.note(audio, "first")
    standing.note(audio, "second")
    standing.note(Agent(speaking=True), "third")
    assert standing.taken_back("first", orderly=False) == []
    assert standing.taken_back("second", orderly=False) == [Agent(speaking=False), Agent(speaking=True)]


def limit_files(service, count):
    _, most = resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (count, most))


def first_line(service, opened):
    peer = opened.enter_context(socket.socket(socket.AF_UNIX))
    peer.connect(str(service.socket))
    return opened.enter_context(peer.makefile("rb")).readline


def test_more_clients_than_descriptors_are_told_so_and_the_rest_are_served(service):
    with service.connect() as client:
        limit_files(service, 32)
        with ExitStack() as opened:
            greetings = [json.loads(first_line(service, opened)()) for _ in range(40)]
            assert (greetings[0]["type"], greetings[-1]["type"]) == ("hello", "error")
            assert "only 32 file descriptors" in run("vap_edge", "status", "--socket", service.socket).stderr
        wait_until(lambda: status(client).clients == 1)
        assert run("vap_edge", "status", "--socket", service.socket, "--check").returncode == 0
    assert service.log().count("ulimit") == 1


def test_with_no_descriptor_left_a_client_waits_for_one(service):
    with service.connect() as client, ExitStack() as opened:
        status(client)
        limit_files(service, 4)
        read = first_line(service, opened)
        wait_until(lambda: "waiting to be accepted" in service.log())
        assert status(client).clients == 1
        limit_files(service, 64)
        assert json.loads(read())["type"] == "hello"
    assert service.log().count("ulimit") == 1


def test_under_nohup_a_hang_up_is_ignored(silence, toy_model):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        service = ChildService("--model", toy_model, "--input", silence)
    finally:
        signal.signal(signal.SIGHUP, before)
    with service, service.connect() as client:
        status(client)
        service.process.send_signal(signal.SIGHUP)
        service.process.terminate()
        service.wait()
        assert "stopped by SIGTERM" in service.log()
