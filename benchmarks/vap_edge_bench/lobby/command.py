"""`vap-bench lobby`."""

import argparse
from functools import partial, update_wrapper
from pathlib import Path

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge.errors import InputError, VapEdgeError
from vap_edge_bench.output import as_json
from vap_edge_bench.recognition import add_recogniser_option, connect


def add_parser(commands: Commands) -> None:
    summary = "play scenes from a lobby, and print each figure beside its target"
    parser = commands.add_parser("lobby", help=summary, description=summary)
    add_model_options(parser)
    parser.add_argument("data", metavar="DATA", type=Path, help="the corpora: see docs/benchmarks.md")
    parser.add_argument("scenes", metavar="SCENE", nargs="*", help="such as patience (default: all)")
    add_recogniser_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a report")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge_bench.lobby.material import Material
    from vap_edge_bench.lobby.scenes import SCENES, Lobby
    from vap_edge_bench.lobby.words import words

    scenes = dict(SCENES)
    if args.recogniser:
        scenes["words"] = update_wrapper(partial(words, recognise=connect(args.recogniser)), words)
    elif "words" in args.scenes:
        raise InputError("the scene 'words' needs a speech recogniser: give --recogniser")
    if unknown := [name for name in args.scenes if name not in scenes]:
        raise InputError(f"there is no scene {unknown[0]!r}: choose from {', '.join(scenes)}")
    if not args.data.is_dir():
        raise InputError(f"{args.data} is not a folder: give the corpora's, as in docs/benchmarks.md")
    lobby, rows = Lobby(Material(args.data), config_from(args)), []
    for name in args.scenes or scenes:
        if not args.json:
            print(f"{name}: {scenes[name].__doc__}")
        for figure in scenes[name](lobby):
            rows.append({"scene": name, **figure._asdict(), "met": figure.met})
            target = f"<= {figure.at_most}" if figure.at_least is None else f">= {figure.at_least}"
            if not args.json:
                print(
                    f"  {'met' if figure.met else 'MISSED':6}{figure.value:7.3f} {target:8}{figure.name}",
                    flush=True,
                )
    if args.json:
        print(as_json(rows))
    if missed := sum(not row["met"] for row in rows):
        raise VapEdgeError(f"{missed} of the {len(rows)} targets were missed")
