"""Real sockets, with the server stepped by hand."""

import json
import re
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import PATIENCE_S, wait_until
from vap_edge.errors import VapEdgeError
from vap_edge.ipc import paths
from vap_edge.ipc.connection import Connection
from vap_edge.ipc.limits import MAX_LINE_BYTES
from vap_edge.ipc.listener import listening
from vap_edge.ipc.server import MAX_CLIENTS, Server
from vap_edge.messages import Hello
from vap_edge.requests import Agent, Reset

FRAME, EVENT = b'{"type": "frame"}\n', b'{"type": "duck"}\n'


class Rig:
    def __init__(self, path, opened):
        self.path, self.opened, self.requests = path, opened, []
        hello = Hello(model="toy", backend="onnxruntime", hop_s=0.04, state="idle")
        listener = opened.enter_context(listening(path))
        self.left = []
        self.server = Server(
            listener,
            lambda: hello,
            lambda request, reply: self.requests.append(request),
            lambda _, orderly: self.left.append(orderly),
        )
        opened.callback(self.server.close, 0)

    def settle(self):
        for _ in range(4):
            self.server.poll(0)

    def connect(self, first_words=b""):
        peer = self.opened.enter_context(socket.socket(socket.AF_UNIX))
        peer.connect(str(self.path))
        peer.sendall(first_words)
        peer.setblocking(False)
        self.settle()
        return peer

    def received(self, peer):
        data = b""
        self.settle()
        with suppress(BlockingIOError):
            while chunk := peer.recv(1 << 20):
                data += chunk
                self.settle()
        return [json.loads(line)["type"] for line in data.splitlines()]


@pytest.fixture
def rig(short_path):
    with ExitStack() as opened:
        yield Rig(short_path / "s", opened)


def test_everyone_gets_hello_and_events_but_frames_only_on_request(rig):
    plain, keen = rig.connect(), rig.connect(b'{"type": "subscribe", "frames": true}\r\n')
    rig.server.broadcast(FRAME, is_frame=True)
    rig.server.broadcast(EVENT)
    assert rig.received(plain) == ["hello", "duck"]
    assert rig.received(keen) == ["hello", "frame", "duck"]


def test_another_thread_sends_only_while_the_server_waits_and_leaves_it_a_slow_client(rig):
    peer = rig.connect()
    assert rig.received(peer) == ["hello"]
    assert not rig.server.send_if_idle(pytest.fail)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(rig.server.poll, PATIENCE_S)
        wait_until(lambda: rig.server.send_if_idle(lambda: rig.server.broadcast(EVENT)))
        assert (peer.recv(99), waiting.done()) == (EVENT, False)
        assert not rig.server.send_if_idle(lambda: rig.server.broadcast(EVENT * 100_000))
        rig.server.wake()
    assert rig.received(peer) == ["duck"] * 100_000


def test_a_malformed_line_costs_only_its_sender_an_error(rig):
    good, bad = rig.connect(), rig.connect(b'nonsense\n\n\xff\n{"type": "reset"}\n')
    for _ in range(2 * MAX_LINE_BYTES // 4096):
        bad.sendall(b"x" * 4096)
        rig.server.poll(0)
    bad.sendall(b'\n{"type": "reset"}\n')
    rig.server.broadcast(EVENT)
    assert rig.received(good) == ["hello", "duck"]
    assert rig.received(bad) == ["hello", "error", "error", "error", "duck"]
    assert rig.requests == [Reset(), Reset()]


def test_a_slow_client_loses_frames_but_no_event(rig):
    slow = rig.connect(b'{"type": "subscribe", "frames": true}\n')
    for _ in range(200):
        for _ in range(100):
            rig.server.broadcast(FRAME, is_frame=True)
        rig.server.broadcast(EVENT)
        rig.server.poll(0)
    received = rig.received(slow)
    assert received.count("duck") == 200
    assert 0 < received.count("frame") < 20_000


def test_a_client_that_never_reads_is_dropped_and_others_lose_nothing(rig):
    good, _stuck = rig.connect(), rig.connect()
    received = []
    for _ in range(200):
        for _ in range(100):
            rig.server.broadcast(EVENT)
        received += rig.received(good)
    assert received.count("duck") == 20_000
    assert rig.server.client_count == 1


def test_a_client_that_speaks_and_leaves_at_once_is_obeyed(rig):
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(rig.path))
        peer.sendall(b'{"type": "agent", "speaking": true}')
    rig.settle()
    assert rig.requests == [Agent(speaking=True)]
    assert (rig.server.client_count, rig.left) == (0, [False])


def test_a_flood_is_read_slowly_and_others_go_first(rig):
    flood = rig.connect(b"x\n" * 20_000 + b'{"type": "reset"}\n')
    rig.connect(b'{"type": "agent", "speaking": true}\n')
    assert rig.requests == [Agent(speaking=True)]
    assert set(rig.received(flood)) == {"hello", "error"}
    assert rig.requests == [Agent(speaking=True)]


def test_a_client_that_has_finished_speaking_still_listens(rig):
    peer = rig.connect()
    peer.shutdown(socket.SHUT_WR)
    rig.settle()
    rig.server.broadcast(EVENT)
    assert rig.received(peer) == ["hello", "duck"]
    peer.close()
    rig.settle()
    assert rig.left == [True]


@pytest.mark.parametrize(
    ("start", "filling", "words"),
    [
        (b'{"type": "agent_audio", "pcm": "', b"AAAA", "an agent_audio message is over .* split the audio"),
        (b"", b'{"type": "status"}', "several messages .* end each message with"),
    ],
)
def test_the_error_for_a_long_line_names_its_cause(rig, caplog, start, filling, words):
    peer = rig.connect(start)
    peer.recv(1000)
    while not rig.server.refused_lines:
        with suppress(BlockingIOError):
            peer.send(filling * 1024)
        rig.server.poll(0)
    rig.settle()
    assert re.search(words, json.loads(peer.recv(1000))["detail"])
    assert re.search(words, caplog.text)


def test_one_client_too_many_is_told_so(rig):
    peers = [rig.connect() for _ in range(MAX_CLIENTS + 1)]
    assert [rig.received(peer) for peer in peers[-2:]] == [["hello"], ["error"]]


def lines_from(connection):
    connection.receive()
    lines = []
    while connection.unread:
        lines.append(connection.next_line())
    return [line for line in lines if line]


@given(st.lists(st.text("ab\n", min_size=1).map(str.encode)))
def test_lines_do_not_depend_on_how_they_were_cut(pieces):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        connection, lines = Connection(ours), []
        for piece in pieces:
            theirs.sendall(piece)
            lines += lines_from(connection)
        theirs.close()
        assert lines + lines_from(connection) == b"".join(pieces).split()


def test_the_socket_file_replaces_only_a_stale_one_and_is_removed(short_path):
    path = short_path / "s"
    with socket.socket(socket.AF_UNIX) as killed:
        killed.bind(str(path))
    with listening(path):
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        with pytest.raises(VapEdgeError, match="already listening"), listening(path):
            pass
        assert path.is_socket()
    assert not path.exists()
    path.write_text("notes")
    with pytest.raises(VapEdgeError, match="not a socket"), listening(path):
        pass
    assert path.read_text() == "notes"
    link = short_path / "link"
    link.symlink_to(short_path / "nowhere")
    with pytest.raises(VapEdgeError, match="not a socket"), listening(link):
        pass
    assert link.is_symlink()


def test_default_paths_suit_an_ordinary_user_and_the_system(short_path, monkeypatch):
    system = short_path / "run/vap-edge/events.sock"
    monkeypatch.setattr(paths, "SYSTEM_SOCKET", system)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(short_path))
    own = short_path / "vap-edge/events.sock"
    assert (paths.default_for_service(), paths.defaults_for_client()) == (own, [own, system])
    system.parent.mkdir(parents=True)
    assert paths.default_for_service() == system
    assert system in paths.defaults_for_client()
