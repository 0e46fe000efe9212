"""`vap-bench tune`."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge.errors import InputError
from vap_edge_bench.accuracy.options import add_case_options, cases_from

log = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    summary = "write the config with the shortest wait for a chosen share of false cut-offs"
    parser = commands.add_parser("tune", help=summary, description=summary)
    add_case_options(parser)
    add_model_options(parser)
    parser.add_argument(
        "--budget", type=float, default=0.05, help="the share of mid-turn pauses to cut off (default: 0.05)"
    )
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="keep this timeout (default: tune it too)"
    )
    parser.add_argument(
        "--min-silence", type=float, metavar="SECONDS", help="keep this least wait (default: tune it too)"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="a new file (default: stdout)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.config import overridden
    from vap_edge.config.text import as_toml
    from vap_edge_bench.accuracy.scoring import tally
    from vap_edge_bench.accuracy.traces import Tracer
    from vap_edge_bench.accuracy.tuning import tune

    if not 0 < args.budget < 1:
        raise InputError(f"--budget is {args.budget:g}: give a share between 0 and 1, such as 0.05 for 5%")
    if not all(0 < seconds < 3 for seconds in (args.min_silence, args.timeout) if seconds is not None):
        raise InputError("give --min-silence and --timeout as seconds between 0 and 3")
    if args.output and args.output.exists():
        raise InputError(f"{args.output} exists: give -o a new file")
    config = config_from(args)
    (pooled,) = tally([Tracer(config)], (replace(case, corpus="") for case in cases_from(args))).values()
    tuned = tune(pooled, args.budget, args.min_silence, args.timeout)
    log.info(
        "cuts off %.1f%% of %d pauses; mean wait %.2f s", 100 * tuned.cut_offs, tuned.holds, tuned.wait_s
    )
    text = as_toml(
        overridden(config, {f"decisions.{name}": value for name, value in tuned.policy._asdict().items()})
    )
    if args.output:
        args.output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")
