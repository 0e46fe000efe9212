"""`vap-bench accuracy`."""

import argparse

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge_bench.accuracy.options import (
    add_case_options,
    add_word_options,
    cases_from,
    transcripts_from,
    visits_from,
)
from vap_edge_bench.plots import add_plot_option, plot_cut_offs


def add_parser(commands: Commands) -> None:
    summary = "turn ends, interruptions, voice activity and the VAP tasks, on your recordings or tapes"
    parser = commands.add_parser("accuracy", help=summary, description=summary)
    add_case_options(parser)
    add_model_options(parser)
    add_word_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_plot_option(parser, "cut-offs against wait")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge_bench.accuracy.report import table
    from vap_edge_bench.accuracy.scoring import score
    from vap_edge_bench.accuracy.traces import Tracer
    from vap_edge_bench.output import as_json
    from vap_edge_bench.site.report import site_report

    if visits := visits_from(args):
        reports = [site_report(visits)]
    else:
        reports = score([Tracer(config_from(args), transcripts_from(args))], cases_from(args))
    print(as_json(reports) if args.json else "\n\n".join(map(table, reports)))
    if args.plot:
        plot_cut_offs(reports, args.plot)
