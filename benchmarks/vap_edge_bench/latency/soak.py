"""`vap-bench soak`: does memory stay flat over hours of audio?"""

import argparse
import math
import struct
import subprocess
import sys
from contextlib import suppress

from vap_edge.cli.options import Commands, add_model_options, forwarded
from vap_edge.errors import InputError, VapEdgeError
from vap_edge_bench.latency import process

MAX_GROWTH_MB = 1.0
_SETTLING_ROUNDS = 30  # the allocator's pools fill during the first minutes
_RATE = 48_000  # as most microphones give, so that the resampler is soaked too
# Sun's AU is the one common format whose header can say that the length is unknown.
_AU_HEADER = struct.pack(">4s5I", b".snd", 24, 0xFFFFFFFF, 3, _RATE, 2)


def add_parser(commands: Commands) -> None:
    summary = "pipe hours of dialogue through `vap-edge replay`, and fail if its memory grows"
    parser = commands.add_parser("soak", help=summary, description=summary)
    add_model_options(parser)
    parser.add_argument("--hours", type=float, default=10, help="of audio (default: %(default)s)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from tqdm import trange

    from vap_edge.audio.files import read_audio
    from vap_edge.demo import DIALOGUE

    if not 0 < args.hours < math.inf:
        raise InputError(f"--hours is {args.hours:g}: give a positive number")
    dialogue = read_audio(DIALOGUE, _RATE)
    pcm = (dialogue * 32767).astype(">i2").tobytes()
    dialogue_hours = len(dialogue) / _RATE / 3600
    rounds = max(math.ceil(args.hours / dialogue_hours), 2)
    command = [sys.executable, "-m", "vap_edge", "replay", "-", "--frames", *forwarded(args)]
    resident_mb = []
    replay = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    with suppress(BrokenPipeError), replay:
        assert replay.stdin is not None
        replay.stdin.write(_AU_HEADER)
        for _ in trange(rounds, unit="dialogue", disable=None, leave=False):
            replay.stdin.write(pcm)
            resident_mb.append(process.memory_mb(replay.pid, "VmRSS"))
    if replay.wait():
        raise VapEdgeError("`vap-edge replay` failed: see its message above")
    settled = resident_mb[min(_SETTLING_ROUNDS, rounds // 2) :]
    growth_mb = max(settled) - settled[0]
    print(
        f"{rounds * dialogue_hours:.2f} h of audio: {settled[0]:.1f} MB at first, "
        f"{max(settled):.1f} MB at most, {settled[-1]:.1f} MB at the end"
    )
    if growth_mb > MAX_GROWTH_MB:
        raise VapEdgeError(f"memory grew by {growth_mb:.1f} MB, and the limit is {MAX_GROWTH_MB} MB")
