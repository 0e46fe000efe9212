"""`vap-bench conversations`: the memory of many pipelines that share one `Model`."""

import argparse
import os

from vap_edge.cli.options import Commands, add_model_options, config_from, number_between
from vap_edge_bench.latency import process


def add_parser(commands: Commands) -> None:
    summary = "play the demo dialogue to many pipelines in one process, and print its peak memory"
    parser = commands.add_parser("conversations", help=summary, description=summary)
    add_model_options(parser)
    parser.add_argument("--count", type=number_between(1, 1000), default=100, help="default: %(default)s")
    parser.add_argument(
        "--seconds", type=number_between(1, 3600), default=60, help="of each (default: %(default)s)"
    )
    parser.add_argument("--with-agent", action="store_true", help="give each the agent's channel too")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    import soundfile  # which takes far less memory than our own reader's FFmpeg
    from tqdm import trange

    from vap_edge.config.model import load_with_model
    from vap_edge.demo import DIALOGUE
    from vap_edge.pipeline import Pipeline

    channels, seconds = 1 + args.with_agent, round(args.seconds)
    dialogue, rate = soundfile.read(DIALOGUE, dtype="int16")
    config, model = load_with_model(config_from(args), None, None, None)
    pipelines = [Pipeline(model, rate, channels, config=config) for _ in range(round(args.count))]
    for second in trange(seconds, unit="s", disable=None, leave=False):
        audio = dialogue[np.arange(second * rate, (second + 1) * rate) % len(dialogue), :channels]
        for pipeline in pipelines:
            pipeline.push(audio)
    peak_mb = process.memory_mb(os.getpid(), "VmHWM")
    print(f"{len(pipelines)} conversations of {seconds} s on {model.manifest.name}: {peak_mb:.0f} MB at most")
