"""`vap-edge monitor`: a live view of a running service."""

import argparse
import signal
import sys

from vap_edge.cli.options import Commands, add_socket_option
from vap_edge.errors import InputError


def add_parser(commands: Commands) -> None:
    summary = "watch a running service's levels, predictions, decisions and latency"
    parser = commands.add_parser("monitor", help=summary, description=summary)
    add_socket_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if not sys.stdout.isatty():
        raise InputError("monitor draws on a terminal: use `ssh -t`, or `vap-edge listen` for JSON lines")
    from vap_edge.tools.monitor.terminal import watch

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put back
    watch(args.socket)
