"""`vap-edge plot`: a picture of a recording and its decisions."""

import argparse
import math
from contextlib import closing
from pathlib import Path

from vap_edge.cli.options import Commands, add_replay_options, number_between, replay_from
from vap_edge.cli.progress import steps_with_progress
from vap_edge.errors import InputError, printable
from vap_edge.tools.plot.canvas import picture_path


def add_parser(commands: Commands) -> None:
    summary = "draw a recording's waveforms, voice activity, words, shift and decisions"
    parser = commands.add_parser("plot", help=summary, description=summary)
    add_replay_options(parser)
    parser.add_argument(
        "-o", "--output", type=picture_path, required=True, metavar="FILE", help="a .png, .svg or .pdf"
    )
    seconds = number_between(0, math.inf)
    parser.add_argument("--start", type=seconds, default=0.0, metavar="S", help="draw from this second")
    parser.add_argument("--end", type=seconds, default=math.inf, metavar="S", help="and up to this one")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.tools.plot.canvas import save
    from vap_edge.tools.plot.conversation import draw
    from vap_edge.tools.plot.timeline import Timeline

    if args.end <= args.start:
        raise InputError("--end is not after --start: give a later one")
    with closing(replay_from(args)) as replay:
        pipeline = replay.pipeline
        timeline = Timeline(pipeline, args.start, args.end)
        for step in steps_with_progress(replay):
            timeline.add(step)
            if pipeline.t >= args.end:
                break
    if pipeline.t <= args.start:
        raise InputError(
            f"the audio ends at {pipeline.t:g} s: give an earlier --start, or a longer recording"
        )
    save(draw(timeline, f"{printable(Path(args.audio).name)}, by {pipeline.manifest.name}"), args.output)
