"""`vap-edge replay`: a recording's decisions, at full speed."""

import argparse
import sys
from contextlib import closing

from vap_edge.cli.options import Commands, add_frames_option, add_model_options, config_from
from vap_edge.errors import InputError


def add_parser(commands: Commands) -> None:
    summary = "print a recording's decisions as JSON lines, at full speed"
    parser = commands.add_parser("replay", help=summary, description=summary)
    parser.add_argument(
        "audio", metavar="AUDIO", help="one channel is the user, and two are [user, agent]; - reads stdin"
    )
    parser.add_argument(
        "agent_audio", metavar="AGENT_AUDIO", nargs="?", help="the agent, in a file of its own"
    )
    parser.add_argument(
        "--group", action="store_const", const="microphones", help="each channel is one person's microphone"
    )
    add_model_options(parser)
    add_frames_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.audio.recording import Recording
    from vap_edge.ipc.wire import encode
    from vap_edge.service.sources import pipeline_for

    config = config_from(args, {"group.source": args.group})
    if args.agent_audio and config.group.has_microphones:
        raise InputError("a group is one file: put the agent on a channel of it, and set audio.agent_channel")
    with (
        closing(Recording(args.audio, args.agent_audio, config.audio)) as recording,
        pipeline_for(recording, config) as pipeline,
    ):
        for second in recording.seconds():
            shown = [message for message in pipeline.push(second) if args.frames or message.type != "frame"]
            sys.stdout.buffer.write(b"".join(map(encode, shown)))
            sys.stdout.buffer.flush()
