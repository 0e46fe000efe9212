"""`vap-export train`."""

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.cli.options import Commands
from vap_edge.errors import InputError, needs_extra

if TYPE_CHECKING:
    import torch


def add_parser(commands: Commands) -> None:
    summary = "fine-tune on your recordings, or train from public corpora; run it again to resume"
    parser = commands.add_parser("train", help=summary, description=summary)
    parser.add_argument(
        "data", type=Path, nargs="?", metavar="DATA", help="corpora, to train from nothing: docs/training.md"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="checkpoints and results"
    )
    parser.add_argument("--recordings", type=Path, metavar="DIR", help="your own conversations, or tapes")
    parser.add_argument(
        "--cache", type=Path, metavar="DIR", help="keeps what is slow to make (default: in the output)"
    )
    parser.add_argument("--text-only", action="store_true", help="only the text model: minutes on one core")
    parser.add_argument("--scale", type=float, default=1.0, help="of every stage's length (default: 1)")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: cuda, if there is one")
    tuning = parser.add_argument_group("fine-tuning, without DATA")
    tuning.add_argument("--weights", type=Path, metavar="DIR", help="to start from (default: those shipped)")
    tuning.add_argument("--whole", action="store_true", help="train every layer: for hours of conversation")
    tuning.add_argument("--user", metavar="NAME", help="the user's name in the labels, if that is unclear")
    corpora = parser.add_argument_group("with DATA")
    corpora.add_argument(
        "--extras", type=Path, metavar="DIR", help="more voices and sounds, from tools/training-extras"
    )
    corpora.add_argument(
        "--no-mimi", action="store_true", help="only lite, with no teacher: quicker and worse"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if not 0 < args.scale <= 100 or args.seed < 0:
        raise InputError("give a --scale above 0 and at most 100, and a --seed of 0 or more")
    if args.data:
        _train_from_corpora(args)
    elif args.recordings:
        _fine_tune(args)
    else:
        raise InputError("there is nothing to learn from: give --recordings DIR, or the corpora as DATA")


def _device(name: str | None) -> "torch.device":
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device: install a CUDA build, or give --device cpu")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def _fine_tune(args: argparse.Namespace) -> None:
    if args.extras:
        raise InputError("--extras is for training from the corpora: give DATA too, or leave it out")
    # It is many small operations, between which torch's threads would spin.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with needs_extra("train"):
        from vap_edge_export.training.site.run import FineTuning
    names = ("weights", "cache", "user", "whole", "text_only", "seed", "scale")
    options = {name: getattr(args, name) for name in names}
    for news in FineTuning(args.recordings, args.output, _device(args.device), **options).run():
        print(news, flush=True)


def _train_from_corpora(args: argparse.Namespace) -> None:
    for name in ("weights", "whole", "user"):
        if getattr(args, name):
            raise InputError(f"--{name} is for fine-tuning on --recordings alone: leave out DATA")
    with needs_extra("train"):
        from vap_edge_export.training.corpus import CorpusLoader
        from vap_edge_export.training.run import train
        from vap_edge_export.training.trainer import Trainer
    if args.extras and not any(args.extras.glob("kokoro-voices/*.bin")):
        raise InputError(f"{args.extras} has no kokoro-voices: fill it with tools/training-extras")
    cache = args.cache or args.output / "cache"
    loader = CorpusLoader(args.data, cache, args.extras, args.recordings, args.scale)
    trainer = Trainer(loader, args.output / "checkpoints", _device(args.device), args.seed)
    for path in train(trainer, args.output, with_mimi=not args.no_mimi, text_only=args.text_only):
        print(f"Wrote {path}")
