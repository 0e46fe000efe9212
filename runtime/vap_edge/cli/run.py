"""`vap-edge run`: the service."""

import argparse
import gc
import logging
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge.errors import InputError
from vap_edge.ipc.paths import SYSTEM_SOCKET, default_for_service

if TYPE_CHECKING:
    from vap_edge.pipeline import Pipeline
    from vap_edge.tape.writer import TapeWriter

log = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    summary = "listen to a microphone, and publish decisions on a Unix socket"
    parser = commands.add_parser("run", help=summary, description=summary)
    add_service_options(parser)
    parser.set_defaults(run=run)


def add_service_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--device", metavar="PCM", help="an ALSA capture device (default: default)")
    source.add_argument("--input", metavar="AUDIO", help="play this file in real time, then exit")
    parser.add_argument(
        "--group",
        nargs="?",
        choices=("microphones", "activity"),
        const="microphones",
        help="face a group: with a microphone each (the default), or with activity messages and no device",
    )
    parser.add_argument(
        "--socket", metavar="PATH", help=f"default: {SYSTEM_SOCKET} if writable, else under $XDG_RUNTIME_DIR"
    )
    parser.add_argument(
        "--wait-for-subscriber", action="store_true", help="start the audio once a client has subscribed"
    )
    parser.add_argument(
        "--wait-for-device", action="store_true", help="take a missing device for a fault, not a mistake"
    )


def run(args: argparse.Namespace, open_tape: "Callable[[Pipeline], TapeWriter] | None" = None) -> None:
    from vap_edge.ipc.listener import listening
    from vap_edge.service import scheduling, systemd
    from vap_edge.service.service import Service
    from vap_edge.sources.capture import open_source, pipeline_for

    systemd.log_for_journal()
    config = config_from(
        args, {"audio.device": args.device, "socket.path": args.socket, "group.source": args.group}
    )
    if args.device and config.group.source == "activity":
        raise InputError("a group that is known from activity messages alone opens no device: drop --device")
    scheduling.pin(config.service)
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)
    # Until the service runs, each unwinds as Ctrl-C does, so that no socket file is left behind.
    for number in signals:
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as opened:
        listener = systemd.passed_listener()
        source = opened.enter_context(closing(open_source(args.input, config, args.wait_for_device)))
        pipeline = opened.enter_context(pipeline_for(source, config))
        metrics = None
        if config.metrics.port:
            from vap_edge.service.metrics import Metrics

            metrics = opened.enter_context(closing(Metrics(config.metrics.address, config.metrics.port)))
        scheduling.raise_priority(config.service)
        gc.freeze()  # later collections need not walk everything that was imported
        # Bound only now that the model is warm: a client that can connect will be served.
        listener = opened.enter_context(
            listener or listening(Path(config.socket.path or default_for_service()))
        )
        tape = opened.enter_context(closing(open_tape(pipeline))) if open_tape else None
        service = Service(source, pipeline, listener, args.wait_for_subscriber, metrics, tape)
        received: list[int] = []

        def stop(number: int, _: object) -> None:
            received.append(number)
            service.stop()

        for number in signals:
            signal.signal(number, stop)
        log.info(
            "ready on %s: %s on %s, from %s (%d Hz, %d channel(s))",
            *(listener.getsockname(), pipeline.manifest.name, pipeline.backend),
            *(source.name, source.sample_rate, source.channels),
        )
        if not pipeline.barge_in:
            log.info(
                "barge-in is off until the agent's audio is given, as Loudspeaker does: see docs/audio.md"
            )
        service.run()
        if received:
            log.info("stopped by %s", signal.Signals(received[0]).name)
