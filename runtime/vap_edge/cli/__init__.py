"""The `vap-edge` command. A subcommand's module imports what is slow to load only when it runs."""

import sys
from collections.abc import Sequence

from vap_edge.cli import (
    doctor,
    listen,
    monitor,
    plot,
    record,
    record_pauses,
    replay,
    ros,
    run,
    spedo,
    status,
    transcribe,
)
from vap_edge.cli.entry import run_command
from vap_edge.cli.options import keep_numpy_to_one_thread, parser_with

COMMANDS = (run, replay, listen, transcribe, ros, status, monitor, doctor, record, record_pauses, plot, spedo)


def main(argv: Sequence[str] | None = None) -> int:
    keep_numpy_to_one_thread()
    parser = parser_with(COMMANDS, "vap-edge", "Turn-taking for robots and kiosks: audio in, decisions out.")
    return run_command(parser, ros.with_ros_args_last(sys.argv[1:] if argv is None else argv))
