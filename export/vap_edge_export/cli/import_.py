"""`vap-export import`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.cli.options import Commands
from vap_edge_export.cli.output import add_output_options, write_bundle

if TYPE_CHECKING:
    from vap_edge_export.exporter import Model


def add_parser(commands: Commands) -> None:
    summary = "convert one of MaAI's or Ekstedt's checkpoints"
    parser = commands.add_parser("import", help=summary, description=summary)
    parser.add_argument("checkpoint", type=Path, metavar="CHECKPOINT")
    parser.add_argument(
        "--cpc", type=Path, metavar="FILE", help="the CPC encoder, if the checkpoint lacks it"
    )
    parser.add_argument("--context", type=float, metavar="SECONDS", help="default: from the file's name")
    parser.add_argument(
        "--block-ms", type=int, metavar="MS", help="shorter is sooner and costs more CPU (default: up to 50)"
    )
    add_output_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    def load() -> "Model":
        from vap_edge_export.imported_models import load_checkpoint

        return load_checkpoint(args.checkpoint, args.cpc, args.context, args.block_ms)

    write_bundle(args, load)
