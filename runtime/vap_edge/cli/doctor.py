"""`vap-edge doctor`: check a microphone, and write a config for it."""

import argparse
import logging
import sys
from pathlib import Path

from vap_edge.cli.entry import FAILURE
from vap_edge.cli.options import Commands, add_model_options, config_from, number_between
from vap_edge.errors import InputError, printable

_DEVICE_S, _FILE_S = 10, 30
_FLOOR_S = 60
_PROMPT = "say a sentence or two (if the device also captures the playback, have the agent speak first)"

log = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    summary = "check a microphone, and end with a config that works or the next thing to fix"
    parser = commands.add_parser("doctor", help=summary, description=summary)
    add_model_options(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--device", metavar="PCM", help="an ALSA capture device (default: default)")
    source.add_argument("--input", metavar="AUDIO", help="examine the start of this file or tape instead")
    parser.add_argument(
        "--seconds",
        type=number_between(1, 120),
        help=f"default: {_DEVICE_S}, {_FILE_S} of a file, or {_FLOOR_S} with --floor",
    )
    parser.add_argument(
        "--floor", action="store_true", help="with nobody near: measure background talk, so as to ignore it"
    )
    parser.add_argument("--channels", type=int, metavar="N", help="to capture (default: all that it has)")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="save the config in this new file")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a report")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import msgspec

    from vap_edge.sources.alsa import capture_devices
    from vap_edge.tools.doctor import sample
    from vap_edge.tools.doctor.examination import examine
    from vap_edge.tools.doctor.floor import Floor, measure_floor
    from vap_edge.tools.doctor.report import describe

    config = config_from(args, {"audio.device": args.device, "audio.channels": args.channels})
    if config.group.source == "activity":
        raise InputError("this config takes activity messages and no audio: give doctor another")
    if args.output and args.output.exists():
        raise InputError(f"{args.output} exists: give -o another name, or delete it")
    seconds = args.seconds or (_FLOOR_S if args.floor else _FILE_S if args.input else _DEVICE_S)
    if args.input:
        heard = sample.from_file(args.input, config, seconds)
    else:
        listing = "\n  ".join(
            ["Capture devices:", *map(printable, capture_devices() or ["none that ALSA lists"])]
        )
        print(f"{listing}\n", file=sys.stderr if args.json else sys.stdout, flush=True)
        prompt = "stand away, and keep the agent silent" if args.floor else _PROMPT
        heard = sample.from_device(config, seconds, prompt)
    findings = measure_floor(heard) if args.floor else examine(heard)
    report = str(findings) if isinstance(findings, Floor) else describe(findings)
    print(msgspec.json.encode(findings).decode() if args.json else report, flush=True)
    if findings.problems:
        return FAILURE
    if args.output:
        with args.output.open("x", encoding="utf-8") as file:
            file.write(findings.config)
        log.info("saved the config as %s", args.output)
    elif not args.json:
        print("# Save it with -o FILE, for `vap-edge run --config FILE`.")
    return 0
