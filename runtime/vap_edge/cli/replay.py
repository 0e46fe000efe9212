"""`vap-edge replay`: a recording's decisions, at full speed."""

import argparse
import sys
from contextlib import closing

from vap_edge.cli.options import Commands, add_frames_option, add_replay_options, replay_from
from vap_edge.cli.progress import steps_with_progress


def add_parser(commands: Commands) -> None:
    summary = "print a recording's decisions as JSON lines, at full speed"
    parser = commands.add_parser("replay", help=summary, description=summary)
    add_replay_options(parser)
    add_frames_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.ipc.wire import encode
    from vap_edge.tape.replay import Step

    def lines(step: Step) -> bytes:
        return b"".join(
            encode(message) for message in step.messages if args.frames or message.type != "frame"
        )

    with closing(replay_from(args)) as replay:
        for step in steps_with_progress(replay, prints=lines):
            sys.stdout.buffer.write(lines(step))
            sys.stdout.buffer.flush()
