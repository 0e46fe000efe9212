"""`vap-edge record-pauses`: a running service's pauses, for `vap-bench tune`."""

import argparse
from pathlib import Path

from vap_edge.cli.options import Commands, add_socket_option, number_between


def add_parser(commands: Commands) -> None:
    summary = "keep a running service's pauses on a tape with no audio and no words, for `vap-bench tune`"
    parser = commands.add_parser("record-pauses", help=summary, description=summary)
    parser.add_argument("tape", type=Path, metavar="FILE", help="a new file, which only you can read")
    parser.add_argument(
        "--pauses",
        type=number_between(1, 1e6),
        default=300,
        metavar="N",
        help="exit after this many mid-turn pauses (default: %(default)s)",
    )
    add_socket_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.ipc.client import Client
    from vap_edge.tape.pauses import record_pauses

    with Client(args.socket, frames=True) as client:
        record_pauses(client, args.tape, int(args.pauses))
