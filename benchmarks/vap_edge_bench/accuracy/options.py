"""The options that say what to score, shared by `accuracy`, `tune` and `peers`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.errors import InputError
from vap_edge_bench.recognition import add_recogniser_option, connect

if TYPE_CHECKING:
    from vap_edge.labels.conversation import Conversation
    from vap_edge_bench.accuracy.transcripts import Transcripts
    from vap_edge_bench.site.visits import Visits


def add_case_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "paths",
        type=Path,
        nargs="+" if required else "*",
        metavar="PATH",
        help="recordings or tapes, with RTTM or TextGrid labels or with none; folders of them; labels alone; "
        "or a CSV table of pauses",
    )
    parser.add_argument("--user", metavar="NAME", help="the speaker who is the user, where that is unclear")
    parser.add_argument("--split", metavar="NAME", help="only these rows of a table of pauses")
    parser.add_argument("--noise", type=Path, metavar="AUDIO", help="add this noise to the user's channel")
    parser.add_argument("--snr", type=float, default=10, metavar="DB", help="for --noise (default: 10)")


def cases_from(args: argparse.Namespace) -> Iterator["Conversation"]:
    from vap_edge_bench.accuracy.cases import find_cases, with_noise

    cases = find_cases(args.paths, args.split, args.user)
    return with_noise(cases, args.noise, args.snr) if args.noise else cases


def visits_from(args: argparse.Namespace) -> "Visits | None":
    """None where the paths have labels."""
    from vap_edge.labels.readers import unlabelled_recordings
    from vap_edge_bench.site.visits import read_visits

    if not (paths := unlabelled_recordings(args.paths)):
        return None
    for option in ("user", "split", "noise", "recogniser"):
        if getattr(args, option, None):
            raise InputError(f"--{option} needs labels, and {paths[0]} has none: leave it out")
    return read_visits(paths, args.config, {"model": args.model, "backend": args.backend})


def add_word_options(parser: argparse.ArgumentParser) -> None:
    add_recogniser_option(parser)
    parser.add_argument("--no-words", action="store_true", help="do not send the words that labels have")
    parser.add_argument(
        "--words-late", type=float, default=0, metavar="SECONDS", help="into each pause (default: 0)"
    )


def transcripts_from(args: argparse.Namespace) -> "Transcripts | None":
    from vap_edge_bench.accuracy.transcripts import Transcripts

    if not 0 <= args.words_late <= 10:
        raise InputError(f"--words-late is {args.words_late:g}: give 0 to 10 seconds")
    if args.no_words and args.recogniser:
        raise InputError("--no-words and --recogniser are both given: leave one out")
    return (
        None if args.no_words else Transcripts(args.words_late, args.recogniser and connect(args.recogniser))
    )
