"""`vap-bench echo`: does the agent's own voice stop it, and can a person still?"""

import argparse
import itertools
import math
from collections import Counter
from pathlib import Path

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge.errors import InputError, VapEdgeError

MIN_CAUGHT = 0.9
CAUGHT_WITHIN_S = 2.0
MAX_LATE_S = 10.0


def add_parser(commands: Commands) -> None:
    summary = "play the agent through measured rooms, and count false and caught interruptions"
    parser = commands.add_parser("echo", help=summary, description=summary)
    add_model_options(parser)
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder with rooms/ and speech/")
    parser.add_argument("--minutes", type=int, default=60, help="with no user (default: %(default)s)")
    parser.add_argument(
        "--user-db", type=float, default=0, help="the user's level over the echo's (default: %(default)s)"
    )
    parser.add_argument(
        "--device", default="ideal", help="what it does to the echo, or 'all' in turn (default: %(default)s)"
    )
    parser.add_argument("--late-s", type=float, default=0, help="added to the echo's delay, as by Bluetooth")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    from tqdm import tqdm

    from vap_edge.pipeline import Pipeline
    from vap_edge_bench.field.echo_devices import DEVICES
    from vap_edge_bench.field.echo_scenes import RATE, Corpus

    if args.minutes < 1:
        raise InputError(f"--minutes is {args.minutes}: give 1 or more")
    if not 0 <= args.late_s <= MAX_LATE_S:
        raise InputError(f"--late-s is {args.late_s:g}: give 0 to {MAX_LATE_S:g}")
    if args.device not in (*DEVICES, "all"):
        raise InputError(f"--device is '{args.device}': give one of {', '.join(DEVICES)} or all")
    devices = itertools.cycle(DEVICES.values() if args.device == "all" else [DEVICES[args.device]])
    corpus = Corpus(args.data)
    rng = np.random.default_rng(0)
    levels = [None] * args.minutes + [args.user_db] * math.ceil(args.minutes * 0.3)
    alone: Counter[str] = Counter()
    waits_s = []
    with Pipeline(sample_rate=RATE, channels=2, config=config_from(args)) as pipeline:
        for user_db, room in zip(tqdm(levels, disable=None, leave=False), itertools.cycle(corpus.rooms)):
            scene = corpus.scene(room, user_db, rng, next(devices), args.late_s)
            pipeline.reset()  # so that every minute's echo must be found afresh, from its first word
            messages = pipeline.push(scene.audio)
            if user_db is None:
                alone.update(message.type for message in messages)
            yields_s = [message.t for message in messages if message.type == "yield_turn"]
            for onset_s in scene.interruptions_s:
                waits_s.append(min((t - onset_s for t in yields_s if t > onset_s), default=math.inf))
    caught_s = [wait_s for wait_s in waits_s if wait_s <= CAUGHT_WITHIN_S]
    print(
        f"{args.minutes} min of echo in {len(corpus.rooms)} rooms, with no user: "
        f"{alone['yield_turn']} yield_turn, {alone['take_turn']} take_turn, {alone['duck']} duck\n"
        f"Interruptions at {args.user_db:+g} dB over the echo: {len(caught_s)} of {len(waits_s)} caught, "
        f"after a median {np.median(waits_s):.2f} s"
    )
    if alone["yield_turn"] or alone["take_turn"] or len(caught_s) < MIN_CAUGHT * len(waits_s):
        raise VapEdgeError(
            f"the echo must cause no turn, and {MIN_CAUGHT:.0%} of interruptions must be caught"
        )
