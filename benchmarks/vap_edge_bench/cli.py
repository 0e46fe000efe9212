"""The `vap-bench` command. A subcommand's module imports what is slow to load only when it runs."""

import sys
from collections.abc import Sequence

from vap_edge.cli.entry import run_command
from vap_edge.cli.options import keep_numpy_to_one_thread, parser_with
from vap_edge_bench.accuracy import command as accuracy
from vap_edge_bench.accuracy import tune_command as tune
from vap_edge_bench.field import clients, echo
from vap_edge_bench.groups import command as groups
from vap_edge_bench.latency import command as latency
from vap_edge_bench.latency import conversations, soak
from vap_edge_bench.lobby import command as lobby
from vap_edge_bench.peers import command as peers

COMMANDS = (latency, accuracy, lobby, peers, tune, soak, conversations, echo, clients, groups)


def main(argv: Sequence[str] | None = None) -> int:
    keep_numpy_to_one_thread()
    parser = parser_with(
        COMMANDS, "vap-bench", "Measure vap-edge on this machine. With no command, runs `latency`."
    )
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "latency")
    return run_command(parser, words)
