"""`vap-edge record`: the service, keeping a tape."""

import argparse
import math
from pathlib import Path

from vap_edge.cli import run as service
from vap_edge.cli.options import Commands, number_between


def add_parser(commands: Commands) -> None:
    summary = "run the service, and keep its audio and clients' messages on a tape for `replay` and `plot`"
    parser = commands.add_parser("record", help=summary, description=summary)
    parser.add_argument("tape", type=Path, metavar="FILE", help="a new file, which only you can read")
    parser.add_argument(
        "--max-mb",
        type=number_between(0.01, 1e6),
        default=200,
        metavar="MB",
        help="stop recording at this size, and go on serving (default: %(default)s)",
    )
    parser.add_argument(
        "--seconds", type=number_between(0.1, 1e7), default=math.inf, help="exit after this much audio"
    )
    service.add_service_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.tape.writer import TapeWriter

    service.run(args, lambda pipeline: TapeWriter(args.tape, pipeline, int(args.max_mb * 1e6), args.seconds))
