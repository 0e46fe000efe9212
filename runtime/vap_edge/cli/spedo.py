"""`vap-edge spedo`: the multi-party model, on files that say who spoke when."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vap_edge.cli.options import Commands
from vap_edge.errors import InputError, printable

if TYPE_CHECKING:
    from vap_edge.spedo.chronogram import Chronogram
    from vap_edge.spedo.fitting import Recipe

MAX_SIMULATED = 1000
_RECIPE_OPTIONS = ("order", "kmax", "skip", "backoff", "min_count", "bridge")
_TABLE_HELP = "a table's JSON file (default: the one fitted on AMI)"


def add_parser(commands: Commands) -> None:
    summary = "fit, score and use models of turn-taking in groups"
    group = commands.add_parser("spedo", help=summary, description=summary)
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def action(run: Callable[[argparse.Namespace], None], summary: str, reads: bool = True) -> Any:
        parser = actions.add_parser(run.__name__, help=summary, description=summary)
        parser.set_defaults(run=run)
        if reads:
            parser.add_argument(
                "files", metavar="FILE", type=Path, nargs="+", help="RTTM, TextGrid or a folder"
            )
            parser.add_argument("--together", action="store_true", help="the files are one conversation")
        return parser

    parser = action(fit, "write a table, fitted to conversations")
    _add_recipe_options(parser)
    parser.add_argument(
        "--horizon", type=float, default=0.1, metavar="S", help="how far ahead, up to 2 (default: 0.1)"
    )
    parser.add_argument("--speakers", choices=("most", "least"), help="only the most or least talkative")
    parser.add_argument("--share", type=float, default=0.25, help="of the speakers (default: %(default)s)")
    parser.add_argument("--note", default="", help="kept in the table: its source and terms, say")
    _add_output_option(parser)

    parser = action(score, "print the perplexity of conversations, beside the baselines'")
    parser.add_argument("--table", metavar="TABLE", help=_TABLE_HELP)
    parser.add_argument("--leave-one-out", action="store_true", help="fit to the other recordings instead")
    _add_recipe_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")

    parser = action(predict, "print the live forecast after each frame, as JSON lines")
    parser.add_argument("--table", metavar="TABLE", help=_TABLE_HELP)
    parser.add_argument("--at", type=float, metavar="S", help="only the forecast at this time")
    parser.add_argument("--agent", metavar="NAME", help="who the agent is (default: agent, or a listener)")

    parser = action(simulate, "write a made-up conversation as RTTM", reads=False)
    parser.add_argument("tables", metavar="[NAME=]TABLE", nargs="*", help="one for each participant")
    parser.add_argument("--table", metavar="TABLE", help=f"for all the others: {_TABLE_HELP}")
    parser.add_argument("--participants", type=int, metavar="N", help="default: one for each table, or 4")
    parser.add_argument("--seconds", "--duration", type=float, default=600, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    _add_output_option(parser)

    parser = action(mix, "write the weighted mean of tables", reads=False)
    parser.add_argument("tables", metavar="TABLE", nargs="+")
    parser.add_argument("--weights", type=float, nargs="+", metavar="W", help="default: equal")
    _add_output_option(parser)


def _add_recipe_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--order", type=int, metavar="N", help="of the n-gram (default: the highest, 31 at most)")
    add("--kmax", type=int, metavar="K", help="tell apart 0 to K - 1 other speakers (default: 2)")
    add("--skip", type=int, metavar="M", help="predict M frames after the next (default: 0)")
    add("--no-backoff", dest="backoff", action="store_false", default=None, help="as in the paper")
    add("--min-count", type=int, metavar="N", help="leave out rarer contexts (default: 100)")
    add("--bridge", type=float, metavar="S", help="pauses up to this long are speech (default: 0.2)")


def _add_output_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: stdout")


def _recipe(args: argparse.Namespace, horizons: int = 1) -> "Recipe":
    from vap_edge.spedo.contexts import Coding
    from vap_edge.spedo.fitting import Recipe
    from vap_edge.spedo.table import MAX_BRIDGE_FRAMES, whole_frames

    given = {name: value for name in _RECIPE_OPTIONS if (value := getattr(args, name)) is not None}
    if "order" not in given:
        if not given.get("backoff", True):
            raise InputError("a long history needs back-off: with --no-backoff, give an --order such as 5")
        given["order"] = min(Recipe.order, Coding(1, given.get("kmax", Recipe.kmax)).highest_order)
    if "bridge" in given:
        given["bridge_frames"] = whole_frames(given.pop("bridge"), "--bridge", 0, MAX_BRIDGE_FRAMES)
    return Recipe(**given, horizons=horizons)


def _chronograms(args: argparse.Namespace) -> "list[Chronogram]":
    from vap_edge.spedo.chronogram import read_chronograms

    return read_chronograms(args.files, args.together)


def _write(path: Path | None, lines: Iterable[str]) -> None:
    """Called once the result is whole, so that a refusal leaves an earlier file as it was."""
    data = "".join(lines).encode(errors="surrogateescape")
    if path is None:
        sys.stdout.buffer.write(data)
    else:
        path.write_bytes(data)


def fit(args: argparse.Namespace) -> None:
    from vap_edge.spedo import fitting
    from vap_edge.spedo.table import HORIZONS, table_json, whole_frames

    recipe = _recipe(args, whole_frames(args.horizon, "--horizon", 1, HORIZONS))
    if args.output and args.output.suffix.lower() in (".rttm", ".textgrid"):
        raise InputError(f"{args.output} is an annotation file's name: write the table to a .json file")
    chronograms = _chronograms(args)
    speakers = args.speakers and fitting.choose_speakers(chronograms, args.speakers, args.share)
    _write(args.output, [table_json(fitting.fit(chronograms, recipe, speakers, args.note))])


def score(args: argparse.Namespace) -> None:
    from vap_edge.spedo import baselines, scoring
    from vap_edge.spedo.fitting import independent_recipe
    from vap_edge.spedo.table import Table, load_table

    if args.leave_one_out and args.table:
        raise InputError("--leave-one-out fits its own tables: drop it, or --table")
    if not args.leave_one_out and any(getattr(args, name) is not None for name in _RECIPE_OPTIONS):
        raise InputError("a table has its own order, kmax and so on: add --leave-one-out to try others")
    model = _recipe(args) if args.leave_one_out else load_table(args.table)
    chronograms = _chronograms(args)
    bridged = [chronogram.bridged(model.bridge_frames) for chronogram in chronograms]
    if isinstance(model, Table):
        scores = {"": scoring.score(model, bridged), "independent": scoring.score_independent(model, bridged)}
    else:
        recipes = {"": model, "independent": independent_recipe(model.skip, model.bridge_frames)}
        scores = {name: scoring.leave_one_out(bridged, recipe) for name, recipe in recipes.items()}
        if not model.skip:
            scores["multi_port"] = baselines.multi_port(bridged, baselines.BEST_MULTI_PORT_KMAX)
    if not model.skip:
        scores["oracle"] = baselines.oracle(bridged)

    report: dict[str, float | None] = {"recordings": len(bridged), "participant_frames": scores[""].frames}
    lines = [f"{len(bridged)} recording(s), {scores[''].frames} participant-frames"]
    lines.append(f"{'perplexity':<12}{'all frames':>12}{'transitions':>13}")
    for name, result in scores.items():
        values = {"perplexity": result.perplexity, "transition_perplexity": result.transition_perplexity}
        report |= {f"{name}_{key}".lstrip("_"): value and round(value, 6) for key, value in values.items()}
        overall, at_transitions = ("-" if value is None else f"{value:.4f}" for value in values.values())
        lines.append(f"{name.replace('_', '-') or 'SPEDO':<12}{overall:>12}{at_transitions:>13}")
    print(json.dumps(report) if args.json else "\n".join(lines))


def predict(args: argparse.Namespace) -> None:
    from vap_edge.ipc.wire import encode
    from vap_edge.messages import AGENT
    from vap_edge.spedo.forecast import Forecaster, replay
    from vap_edge.spedo.table import load_table

    table, chronograms = load_table(args.table), _chronograms(args)
    for chronogram in chronograms:
        if args.agent is not None and args.agent not in chronogram.participants:
            names = ", ".join(chronogram.participants)
            raise InputError(f"'{chronogram.name}' has no speaker '{args.agent}': give one of {names}")
    forecaster = Forecaster(table, args.agent or AGENT)
    for chronogram in chronograms:
        for forecast in replay(forecaster, chronogram, args.at):
            sys.stdout.buffer.write(encode(forecast, recording=printable(chronogram.name)))


def simulate(args: argparse.Namespace) -> None:
    from vap_edge.spedo import simulation
    from vap_edge.spedo.table import load_table

    size = (len(args.tables) or 4) if args.participants is None else args.participants
    if not (fewest := max(len(args.tables), 1)) <= size <= MAX_SIMULATED:
        raise InputError(f"--participants is {size}: give {fewest} to {MAX_SIMULATED}")
    paths: dict[str, str | None] = {}
    for number, word in enumerate([*args.tables, *[None] * (size - len(args.tables))], 1):
        name, path = f"speaker{number}", args.table if word is None else word
        if word is not None and "=" in word and not Path(word).exists():
            name, path = word.split("=", 1)
        if name in paths or name.split() != [name] or name[0] in "<;#":
            raise InputError(f"{name!r} can't name a participant: give each a different word")
        paths[name] = path
    tables = {path: load_table(path) for path in dict.fromkeys(paths.values())}
    personalities = {name: tables[path] for name, path in paths.items()}
    _write(args.output, simulation.simulate(personalities, args.seconds, args.seed).rttm())


def mix(args: argparse.Namespace) -> None:
    from vap_edge.spedo.table import interpolate, load_table, table_json

    weights = args.weights or [1.0] * len(args.tables)
    if len(weights) != len(args.tables):
        raise InputError(f"there are {len(weights)} weights and {len(args.tables)} tables: give one for each")
    _write(args.output, [table_json(interpolate([load_table(path) for path in args.tables], weights))])
