"""Options that several commands share."""

import argparse
import os
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from vap_edge.config import Config
    from vap_edge.tape.replay import Replay

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_MODEL_OPTIONS = ("config", "model", "backend")


def keep_numpy_to_one_thread() -> None:
    """Call before NumPy loads, or its BLAS starts a thread for each core, which we would never use."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def parser_with(modules: Iterable[ModuleType], prog: str, description: str) -> argparse.ArgumentParser:
    """A subcommand for each module, whose `add_parser(commands)` adds it and sets its `run`."""
    parser = argparse.ArgumentParser(prog=prog, description=description)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in modules:
        module.add_parser(commands)
    return parser


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a TOML config; options take precedence over it")
    parser.add_argument("--model", metavar="M", help="a bundle's folder or installed name (default: lite)")
    parser.add_argument("--backend", choices=("onnxruntime", "tensorrt"), help="default: onnxruntime")


def add_replay_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "audio",
        metavar="AUDIO",
        help="one channel is the user, and two are [user, agent]; or a tape from `record`; - reads stdin",
    )
    parser.add_argument(
        "agent_audio", metavar="AGENT_AUDIO", nargs="?", help="the agent, in a file of its own"
    )
    parser.add_argument(
        "--group", action="store_const", const="microphones", help="each channel is one person's microphone"
    )
    add_model_options(parser)


def add_frames_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--frames", action="store_true", help="print each hop's probabilities too")


def add_socket_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--socket", metavar="PATH", help="default: this user's service, else the system's")


def number_between(low: float, high: float) -> Callable[[str], float]:
    """An option's `type`."""

    def number(text: str) -> float:
        if not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is out of range: give {low:g} to {high:g}")
        return float(text)

    return number


def forwarded(args: argparse.Namespace) -> list[str]:
    """The model options that were given, for a child process."""
    return [f"--{name}={value}" for name in _MODEL_OPTIONS if (value := getattr(args, name)) is not None]


def config_from(args: argparse.Namespace, more: dict[str, object] | None = None) -> "Config":
    """The config file, overridden by the model options and by `more`, whose keys are dotted."""
    from vap_edge.config import load_config, overridden

    return overridden(
        load_config(args.config), {"model": args.model, "backend": args.backend, **(more or {})}
    )


def replay_from(args: argparse.Namespace) -> "Replay":
    """What the replay options name. Close it afterwards."""
    from vap_edge.tape.replay import Replay

    options = {"model": args.model, "backend": args.backend, "group.source": args.group}
    return Replay(args.audio, args.agent_audio, args.config, options)
