"""`vap-export build`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.cli.options import Commands
from vap_edge.errors import InputError
from vap_edge_export.cli.output import add_output_options, write_bundle

if TYPE_CHECKING:
    from vap_edge_export.exporter import Model


def add_parser(commands: Commands) -> None:
    summary = "make a bundle of a model by its name, downloading what it needs"
    parser = commands.add_parser("build", help=summary, description=summary)
    parser.add_argument(
        "name",
        metavar="NAME",
        help="lite, mimi, or one of MaAI's, such as vap_en_kyoto or vap_mc_jp_kyoto_5hz",
    )
    parser.add_argument("--weights", type=Path, metavar="DIR", help="for lite or mimi: from vap-export train")
    parser.add_argument("--cpc", type=Path, metavar="FILE", help="for MaAI's: a copy of the CPC encoder")
    add_output_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    own = args.name in ("lite", "mimi")
    if args.cpc if own else args.weights:
        raise InputError(f"{'--cpc' if own else '--weights'} does not apply to {args.name}: leave it out")

    def load() -> "Model":
        from vap_edge_export.imported_models import load_published
        from vap_edge_export.own_models import SHIPPED_WEIGHTS, load_own_model

        if own:
            return load_own_model(args.name, args.weights or SHIPPED_WEIGHTS)
        return load_published(args.name, args.cpc)

    write_bundle(args, load)
