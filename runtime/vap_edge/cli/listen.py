"""`vap-edge listen`: a running service's messages."""

import argparse
import sys

from vap_edge.cli.options import Commands, add_frames_option, add_socket_option


def add_parser(commands: Commands) -> None:
    summary = "print a running service's messages as JSON lines"
    parser = commands.add_parser("listen", help=summary, description=summary)
    add_socket_option(parser)
    add_frames_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.ipc.client import Client

    with Client(args.socket, frames=args.frames) as client:
        for line in client.lines():
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
