"""The options that say what bundle to write, and the writing of it."""

import argparse
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.errors import needs_extra

if TYPE_CHECKING:
    from vap_edge_export.exporter import Model

log = logging.getLogger(__name__)


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="the bundle's folder")
    parser.add_argument("--precision", choices=("fp32", "fp16", "int8"), default="fp32", help="default: fp32")
    parser.add_argument("--target", choices=("cpu", "tensorrt"), default="cpu", help="default: cpu")
    parser.add_argument(
        "--calibration",
        type=Path,
        nargs="+",
        default=[],
        metavar="AUDIO",
        help="speech from the deployment, for calibrating and checking (default: a synthetic dialogue)",
    )


def write_bundle(args: argparse.Namespace, load: Callable[[], "Model"]) -> None:
    """The quick checks come before `load`, which may download."""
    # Export is many small operations, between which torch's threads would spin: on a busy machine, for
    # minutes.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with needs_extra("export"):
        from vap_edge_export.exporter import calibration_audio, check_destination, export

        check_destination(args.output)
        audio = calibration_audio(args.calibration)
        model = load()
    log.info("exporting %s", model)
    drift = export(model, args.output, args.precision, args.target, audio)
    print(f"Wrote {args.output} ({args.precision}, for {args.target}). Drift from torch: {drift}")
    print(f"That is {drift.share_of_bounds(args.precision):.0%} of what is allowed.")
