"""`vap-bench tune`."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge.errors import InputError
from vap_edge_bench.accuracy.options import add_case_options, cases_from, visits_from

if TYPE_CHECKING:
    from vap_edge.config import Config
    from vap_edge_bench.accuracy.tuning import Tuned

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


def _tuned(args: argparse.Namespace) -> tuple["Config", "Tuned | None"]:
    from vap_edge_bench.accuracy.cutoffs import MIN_SILENCES_S, TIMEOUTS_S
    from vap_edge_bench.accuracy.scoring import tally
    from vap_edge_bench.accuracy.traces import Tracer
    from vap_edge_bench.accuracy.tuning import tune
    from vap_edge_bench.site.report import as_configured
    from vap_edge_bench.site.sweep import SiteSweep

    silences_s = [args.min_silence] if args.min_silence else MIN_SILENCES_S
    timeouts_s = [args.timeout] if args.timeout else TIMEOUTS_S
    if visits := visits_from(args):
        sweep = SiteSweep(visits, args.budget)
        log.info("the present config %s", as_configured(visits, sweep))
        return visits.config, sweep.best([args.budget], silences_s, timeouts_s)[0]
    config = config_from(args)
    (pooled,) = tally([Tracer(config)], (replace(case, corpus="") for case in cases_from(args))).values()
    return config, tune(pooled, args.budget, silences_s, timeouts_s)


def run(args: argparse.Namespace) -> None:
    from vap_edge.config import overridden
    from vap_edge.config.text import as_toml

    if not 0 < args.budget < 1:
        raise InputError(f"--budget is {args.budget:g}: give a share between 0 and 1, such as 0.05 for 5%")
    if not all(0 < seconds < 3 for seconds in (args.min_silence, args.timeout) if seconds is not None):
        raise InputError("give --min-silence and --timeout as seconds between 0 and 3")
    if args.output and args.output.exists():
        raise InputError(f"{args.output} exists: give -o a new file")
    config, tuned = _tuned(args)
    if tuned is None:
        raise InputError(f"no setting cuts off as few as {args.budget:g} of these pauses: raise the budget")
    log.info("the tuned config %s", tuned)
    text = as_toml(
        overridden(config, {f"decisions.{name}": value for name, value in tuned.policy._asdict().items()})
    )
    if args.output:
        args.output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")
