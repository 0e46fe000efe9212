"""`vap-bench peers`."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from vap_edge.cli.options import Commands
from vap_edge.demo import DIALOGUE
from vap_edge.errors import InputError
from vap_edge_bench.accuracy.options import add_case_options, cases_from
from vap_edge_bench.plots import add_plot_option, plot_cut_offs


def add_parser(commands: Commands) -> None:
    summary = (
        "CPU beside Silero and Smart Turn, accuracy beside them (give recordings), "
        "or speed beside MaAI (give --checkpoint)"
    )
    parser = commands.add_parser("peers", help=summary, description=summary)
    add_case_options(parser, required=False)
    parser.add_argument(
        "--model", action="append", default=[], metavar="M", help="one of ours; may be repeated"
    )
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="MaAI's, from which the models were imported"
    )
    parser.add_argument("--cpc", type=Path, metavar="FILE", help="the CPC encoder that goes with it")
    parser.add_argument(
        "--speech",
        type=Path,
        default=DIALOGUE,
        metavar="AUDIO",
        help="for the CPU: the last 15 s of its first channel are someone talking (default: the demo)",
    )
    parser.add_argument(
        "--python", default=sys.executable, help="of an environment with the peers (default: this)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_plot_option(parser, "cut-offs against wait")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.plot and not args.paths:
        raise InputError("--plot draws accuracy: give labelled recordings, or drop it")
    if args.paths and not args.checkpoint:
        _accuracy(args)
    elif args.checkpoint and args.cpc and args.model and not args.paths:
        _speed(args)
    elif not (args.checkpoint or args.cpc):
        _listening(args)
    else:
        raise InputError(
            "give either labelled recordings, or --checkpoint with --cpc and --model (see `make peers`)"
        )


def _listening(args: argparse.Namespace) -> None:
    from vap_edge_bench.output import as_json
    from vap_edge_bench.peers.listening import compare, table

    rows = compare(args.python, args.model or ["lite"], args.speech)
    print(as_json(rows) if args.json else table(rows))


def _speed(args: argparse.Namespace) -> None:
    from vap_edge_bench.output import as_json
    from vap_edge_bench.peers.speed import compare, table

    rows = compare(args.python, args.checkpoint, args.cpc, args.model)
    print(as_json(rows) if args.json else table(rows))


def _accuracy(args: argparse.Namespace) -> None:
    from vap_edge.config import Config
    from vap_edge_bench.accuracy.report import table
    from vap_edge_bench.accuracy.scoring import score
    from vap_edge_bench.accuracy.traces import Tracer
    from vap_edge_bench.output import as_json
    from vap_edge_bench.peers.black_box import BlackBox
    from vap_edge_bench.peers.turn_detectors import SileroTimeout, SmartTurn

    with ExitStack() as stack:
        ours = [Tracer(Config(model=model)) for model in args.model or ["lite"]]
        peers = [SileroTimeout(), SmartTurn(BlackBox(stack, args.python, "pipecat-ai"))]
        reports = score([*ours, *peers], cases_from(args))
    print(as_json(reports) if args.json else "\n\n".join(map(table, reports)))
    if args.plot:
        plot_cut_offs(reports, args.plot)
