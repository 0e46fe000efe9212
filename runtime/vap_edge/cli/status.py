"""`vap-edge status`: a running service's health."""

import argparse
import json
import sys
import threading
from contextlib import suppress

from vap_edge.cli.options import Commands, add_socket_option
from vap_edge.errors import VapEdgeError

PATIENCE_S = 10


def add_parser(commands: Commands) -> None:
    summary = "print a running service's health as JSON"
    parser = commands.add_parser("status", help=summary, description=summary)
    add_socket_option(parser)
    parser.add_argument("--check", action="store_true", help="fail if the service has a fault")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.ipc.client import Client

    with Client(args.socket, reconnect=False) as client:
        give_up = threading.Timer(PATIENCE_S, client.close)
        give_up.daemon = True
        give_up.start()
        with suppress(VapEdgeError):  # if it has hung up, its reason is still there to read
            client.send({"type": "status"})
        replies = (reply for reply in map(json.loads, client.lines()) if reply["type"] in ("status", "error"))
        status = next(replies, None)
        give_up.cancel()
    if status is None:
        raise VapEdgeError(f"the service did not answer within {PATIENCE_S} s: see its log, and restart it")
    if status["type"] == "error":
        raise VapEdgeError(status["detail"])
    print(json.dumps(status, indent=2 if sys.stdout.isatty() else None))
    if args.check and status["faults"]:
        raise VapEdgeError(f"the service has a fault ({', '.join(status['faults'])}): see its log")
