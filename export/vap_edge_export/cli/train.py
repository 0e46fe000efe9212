"""`vap-export train`."""

import argparse
from pathlib import Path

from vap_edge.cli.options import Commands
from vap_edge.errors import InputError, needs_extra


def add_parser(commands: Commands) -> None:
    summary = "train lite, mimi and the text model; run it again to resume"
    parser = commands.add_parser("train", help=summary, description=summary)
    parser.add_argument("data", type=Path, metavar="DATA", help="the corpora: see docs/training.md")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="checkpoints and results"
    )
    parser.add_argument("--recordings", type=Path, metavar="DIR", help="your own two-channel conversations")
    parser.add_argument(
        "--extras", type=Path, metavar="DIR", help="more voices and sounds, from tools/training-extras"
    )
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="voiced lines and labels (default: in the output)"
    )
    parser.add_argument(
        "--no-mimi", action="store_true", help="only lite, with no teacher: quicker and worse"
    )
    parser.add_argument("--text-only", action="store_true", help="only the text model: minutes on one core")
    parser.add_argument("--scale", type=float, default=1.0, help="of every stage's length (default: 1)")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: cuda, if there is one")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if not 0 < args.scale <= 100 or args.seed < 0:
        raise InputError("give a --scale above 0 and at most 100, and a --seed of 0 or more")
    with needs_extra("train"):
        import torch

        from vap_edge_export.training.corpus import CorpusLoader
        from vap_edge_export.training.run import train
        from vap_edge_export.training.trainer import Trainer
    if args.extras and not any(args.extras.glob("kokoro-voices/*.bin")):
        raise InputError(f"{args.extras} has no kokoro-voices: fill it with tools/training-extras")
    if args.device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device: install a CUDA build, or give --device cpu")
    device = torch.device(args.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    cache = args.cache or args.output / "cache"
    loader = CorpusLoader(args.data, cache, args.extras, args.recordings, args.scale)
    trainer = Trainer(loader, args.output / "checkpoints", device, args.seed)
    for path in train(trainer, args.output, with_mimi=not args.no_mimi, text_only=args.text_only):
        print(f"Wrote {path}")
