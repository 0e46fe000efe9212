"""The `vap-export` command. A subcommand's module imports torch only when it runs."""

from collections.abc import Sequence

from vap_edge.cli.entry import run_command
from vap_edge.cli.options import parser_with
from vap_edge_export.cli import build, engine, import_, train

COMMANDS = (import_, build, engine, train)


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(parser_with(COMMANDS, "vap-export", "Make model bundles for vap-edge."), argv)
