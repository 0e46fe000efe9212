"""`vap-bench spedo` and `vap-bench group`."""

import argparse
import json
import logging
from pathlib import Path

from vap_edge.cli.options import Commands
from vap_edge.errors import InputError, needs_extra

log = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    summary = "repeat the SPEDO paper's experiments, and draw its three figures"
    parser = commands.add_parser("spedo", help=summary, description=summary)
    parser.add_argument(
        "data", metavar="DATA", type=Path, help="a folder of meetings, or one that holds icsi/ and ami/dev/"
    )
    parser.add_argument(
        "--figures", metavar="DIR", type=Path, default=Path("build/spedo"), help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.set_defaults(run=run_experiments)

    summary = "time a live step in group mode, and fitting as the data grows"
    parser = commands.add_parser("group", help=summary, description=summary)
    parser.add_argument("--participants", type=int, default=9, metavar="N", help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=600, help="of conversation (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.set_defaults(run=run_timing)


def run_experiments(args: argparse.Namespace) -> None:
    import msgspec

    from vap_edge.spedo.chronogram import read_chronograms
    from vap_edge_bench.groups import experiments

    with needs_extra("plot"):
        from vap_edge_bench.groups import figures

    icsi, ami = args.data / "icsi", args.data / "ami/dev"
    meetings = read_chronograms([icsi if icsi.is_dir() else args.data])
    results = experiments.run(meetings, read_chronograms([ami]) if ami.is_dir() else None)
    print(msgspec.json.encode(results).decode() if args.json else experiments.tables(results))
    log.info("drew %s", ", ".join(map(str, figures.draw(results, args.figures))))


def run_timing(args: argparse.Namespace) -> None:
    from vap_edge.requests import MAX_GROUP
    from vap_edge_bench.groups import timing

    if not 2 <= args.participants <= MAX_GROUP or not 1 <= args.seconds <= 36_000:
        raise InputError(f"give 2 to {MAX_GROUP} participants, and 1 to 36000 seconds")
    figures = timing.measure(args.participants, args.seconds)
    lines = (f"{name:<28}{value:>10g}" for name, value in figures.items())
    print(json.dumps(figures) if args.json else "\n".join(lines))
