import asyncio
import json
import socket
from contextlib import asynccontextmanager

import numpy as np
import pytest

from tests.support.commands import PATIENCE_S, crash_and_restart
from tests.support.devices import Microphone
from vap_edge import AsyncClient, VapEdgeError
from vap_edge.service.child import ChildService

DUCK = b'{"type": "duck", "t": 1}\n'
SPEAKING = {"type": "agent", "speaking": True}


def run(coroutine):
    asyncio.run(asyncio.wait_for(coroutine, PATIENCE_S))


async def until(client, kind):
    async for message in client:
        if message.type == kind:
            return message
    raise AssertionError(f"the service hung up before {kind}")


@asynccontextmanager
async def connected(path, **options):
    """A client, the other end of its connection, and the listener."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        async with AsyncClient(path, **options) as client:
            with listener.accept()[0] as peer:
                yield client, peer, listener


def test_after_a_crash_it_reconnects_and_restores_what_it_had_said(tmp_path, toy_model):
    async def converse(service):
        async with AsyncClient(service.socket, frames=True) as client:
            assert (await anext(client)).type == "hello"
            await client.send(SPEAKING)
            await client.send({"type": "presence", "present": False})
            await until(client, "speech_start")
            crash_and_restart(service)
            await until(client, "hello")
            assert (await until(client, "speech_start")).speaker == "agent"
            await until(client, "frame")
            await client.send({"type": "status"})
            assert not (await until(client, "status")).present
            service.process.terminate()
            assert "hello" not in [message.type async for message in client]  # a clean stop ends it
            with pytest.raises(VapEdgeError, match="has gone"):
                await client.send(SPEAKING)

    env = Microphone(tmp_path, np.zeros((Microphone.RATE, 2), np.int16)).env
    with ChildService("--model", toy_model, "--device", "mic", env=env) as service:
        service.wait_until_ready()
        run(converse(service))


def test_a_timeout_in_the_middle_of_a_line_loses_nothing(short_path):
    async def converse():
        async with connected(short_path / "s", reconnect=False) as (client, peer, _):
            peer.sendall(b'{"type": "from_a_later_release"}\n' + DUCK[:9])
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(anext(client), 0.05)
            peer.sendall(DUCK[9:] + DUCK[:9])
            peer.shutdown(socket.SHUT_WR)
            assert [message.type async for message in client] == ["duck"]

    run(converse())


def test_what_came_before_a_hang_up_is_still_read(short_path):
    async def converse():
        async with connected(short_path / "s", reconnect=False) as (client, peer, _):
            peer.sendall(DUCK * 3)
            peer.close()  # with our subscription unread, which resets the connection
            await asyncio.sleep(0.05)
            with pytest.raises(VapEdgeError, match="has gone"):
                await client.send(SPEAKING)
            assert [message.type async for message in client] == ["duck"] * 3

    run(converse())


def test_a_client_that_only_sends_reconnects_too(short_path):
    async def converse():
        async with connected(short_path / "s") as (client, peer, listener):
            peer.close()
            await client.send({"type": "status"})
            with listener.accept()[0] as again:
                lines = again.recv(1000).splitlines()
            assert [json.loads(line)["type"] for line in lines] == ["subscribe", "status"]

    run(converse())


def test_closing_ends_a_read_and_a_send_that_the_service_is_not_taking(short_path):
    async def converse():
        async with connected(short_path / "s", reconnect=True) as (client, _, _):
            reading = asyncio.ensure_future(anext(client, "ended"))
            audio = {"type": "agent_audio", "sample_rate": 16_000, "pcm": bytes(700_000)}
            sending = asyncio.ensure_future(client.send(audio))
            await asyncio.sleep(0.05)
            await client.close()
            assert await reading == "ended"
            with pytest.raises(VapEdgeError, match="has gone"):
                await sending

    run(converse())


def test_mistakes_are_named(short_path):
    async def converse():
        with pytest.raises(VapEdgeError, match="async with"):
            await AsyncClient(short_path / "s").send(SPEAKING)
        with pytest.raises(VapEdgeError, match="no service at"):
            await AsyncClient(short_path / "s").__aenter__()
        async with connected(short_path / "s") as (client, _, _):
            with pytest.raises(VapEdgeError, match="speaking"):
                await client.send({"type": "agent"})

    run(converse())
