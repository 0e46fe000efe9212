"""`vap-bench clients`: does a crowd of clients, two of them badly behaved, disturb the rest?"""

import argparse
import json
import selectors
import socket
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple, cast

from vap_edge.cli.options import Commands, add_model_options, forwarded
from vap_edge.errors import InputError, VapEdgeError

MAX_ALONE_MS = 10
MAX_ADDED_MS = 5
_SUBSCRIBE = b'{"type": "subscribe", "frames": true}\n'
_GARBAGE = b'\x00\xff not JSON\n{"type": "agent"}\n[[[[\n' * 1000


class Outcome(NamedTuple):
    p99_ms: float
    """From capture to a client's reading it, over every frame and every well-behaved client."""
    events: int
    lost: int


def add_parser(commands: Commands) -> None:
    summary = "time one client, then a crowd in which one never reads and one sends garbage"
    parser = commands.add_parser("clients", help=summary, description=summary)
    add_model_options(parser)
    parser.add_argument("--clients", type=int, default=50, help="from 3 to 128 (default: %(default)s)")
    parser.set_defaults(run=run)


def _listen(good: list[socket.socket], noisy: socket.socket | None) -> list[list[tuple[float, bytes]]]:
    """What each good client read, and when, until the service ends. Parsing waits, as it would take time."""
    reads: list[list[tuple[float, bytes]]] = [[] for _ in good]
    with selectors.DefaultSelector() as selector:
        for peer, log in zip(good, reads, strict=True):
            selector.register(peer, selectors.EVENT_READ, log)
        if noisy:
            noisy.setblocking(False)
            selector.register(noisy, selectors.EVENT_READ | selectors.EVENT_WRITE)
        listening = len(good)
        while listening:
            for key, ready in selector.select():
                peer = cast(socket.socket, key.fileobj)
                if peer is noisy:
                    with suppress(OSError):
                        peer.recv(1 << 16) if ready & selectors.EVENT_READ else peer.send(_GARBAGE)
                elif data := peer.recv(1 << 16):
                    key.data.append((time.monotonic(), data))
                else:
                    selector.unregister(peer)
                    listening -= 1
    return reads


def measure(clients: int, audio: str, options: list[str]) -> Outcome:
    """Play `audio` to that many clients. Where there are several, two of them are the bad ones."""
    import numpy as np

    from vap_edge.service.child import ChildService

    with ChildService("--input", audio, "--wait-for-subscriber", *options) as service, ExitStack() as opened:
        service.wait_until_ready()
        peers = [opened.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(clients)]
        for peer in peers:
            peer.connect(str(service.socket))
        for peer in peers:
            peer.recv(1, socket.MSG_PEEK)  # its `hello`: none may join after the audio has started
        for peer in peers:
            peer.sendall(_SUBSCRIBE)
        reads = _listen(peers[2:], peers[0]) if clients > 1 else _listen(peers, None)
        service.wait()
    delays_s, events = [], []
    for log in reads:
        partial, heard = b"", set()
        for now, data in log:
            *lines, partial = (partial + data).split(b"\n")
            for message in map(json.loads, lines):
                if message["type"] == "frame":
                    delays_s.append(now - message["captured"])
                elif "seq" in message:
                    heard.add(message["seq"])
        events.append(heard)
    sent = set().union(*events)
    return Outcome(
        float(np.percentile(delays_s, 99)) * 1000, len(sent), sum(len(sent - each) for each in events)
    )


def run(args: argparse.Namespace) -> None:
    from vap_edge.demo import DIALOGUE
    from vap_edge.ipc.server import MAX_CLIENTS

    if not 3 <= args.clients <= MAX_CLIENTS:
        raise InputError(f"--clients is {args.clients}: give from 3 to {MAX_CLIENTS}")
    alone, crowd = (measure(count, str(DIALOGUE), forwarded(args)) for count in (1, args.clients))
    lost = crowd.lost + (alone.events - crowd.events) * (args.clients - 2)
    print(
        f"Capture to client, p99: {alone.p99_ms:.2f} ms with one client, {crowd.p99_ms:.2f} ms with "
        f"{args.clients}\nEvents: {alone.events} for each client, {lost} lost"
    )
    if lost or alone.p99_ms > MAX_ALONE_MS or crowd.p99_ms > alone.p99_ms + MAX_ADDED_MS:
        raise VapEdgeError(
            f"no event may be lost, one client must wait under {MAX_ALONE_MS} ms, and the crowd may add "
            f"{MAX_ADDED_MS} ms: check that the machine is otherwise idle"
        )
