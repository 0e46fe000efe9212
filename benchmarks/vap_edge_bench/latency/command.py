"""`vap-bench latency`."""

import argparse
import logging
import platform

from vap_edge.cli.options import Commands, add_model_options, config_from, forwarded
from vap_edge.errors import InputError
from vap_edge_bench.plots import add_plot_option, plot_latency

MIN_SECONDS, MAX_SECONDS = 1, 600
# Back to back, this many times as much audio takes little longer than the paced run, and steadies the p99.
_BACK_TO_BACK_PASSES = 5

log = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    summary = "step time, deadlines, capture-to-client latency, start-up time and memory"
    parser = commands.add_parser("latency", help=summary, description=summary)
    add_model_options(parser)
    parser.add_argument(
        "--seconds", type=float, default=12, help="of audio in each real-time run (default: %(default)s)"
    )
    parser.add_argument(
        "--sample-rate", type=int, default=16_000, metavar="HZ", help="of the input (default: %(default)s)"
    )
    parser.add_argument("--audio", metavar="FILE", help="looped as needed (default: the bundled dialogue)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    add_plot_option(parser, "the histograms")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from vap_edge.audio.files import read_audio
    from vap_edge.audio.samples import check_rate
    from vap_edge.demo import DIALOGUE
    from vap_edge.pipeline import Pipeline
    from vap_edge_bench.latency import gpu, live, process, steps
    from vap_edge_bench.latency.report import Report, meets_deadline, table
    from vap_edge_bench.output import as_json

    if not MIN_SECONDS <= args.seconds <= MAX_SECONDS:
        raise InputError(f"--seconds is {args.seconds:g}: give {MIN_SECONDS} to {MAX_SECONDS}")
    config = config_from(args)
    rate = check_rate(args.sample_rate)
    clip = read_audio(args.audio or DIALOGUE, rate)
    audio = np.resize(clip, (round(args.seconds * rate), clip.shape[1]))

    with Pipeline(sample_rate=rate, channels=audio.shape[1], config=config) as pipeline:
        log.info("timing steps back to back")
        back_to_back = steps.measure(pipeline, audio, paced=False, passes=_BACK_TO_BACK_PASSES)
        log.info("timing steps at the real-time pace (%g s)", args.seconds)
        paced = steps.measure(pipeline, audio, paced=True)
    on_gpu = None
    if config.backend == "tensorrt":
        log.info("timing the GPU's share of each step (%g s)", args.seconds)
        on_gpu = gpu.measure(config.model, args.audio or DIALOGUE, args.seconds)
    log.info("timing the service through its socket (%g s)", args.seconds)
    service = live.measure(audio, rate, forwarded(args))
    report = Report(
        model=pipeline.manifest.name,
        backend=pipeline.backend,
        precision=pipeline.manifest.precision,
        threads=config.threads,
        hop_s=pipeline.hop_s,
        sample_rate=rate,
        channels=pipeline.channels,
        machine=f"{process.cpu_name()}, Python {platform.python_version()}",
        back_to_back=back_to_back,
        paced=paced,
        service=service,
        passed=meets_deadline(paced, service, pipeline.hop_s),
        gpu=on_gpu,
        power_mode=gpu.power_mode(),
    )
    print(as_json(report) if args.json else table(report))
    if args.plot:
        plot_latency(report, args.plot)
