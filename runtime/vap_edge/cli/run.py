"""`vap-edge run`: the service."""

import argparse
import gc
import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path

from vap_edge.cli.options import Commands, add_model_options, config_from
from vap_edge.ipc.paths import SYSTEM_SOCKET, default_for_service

log = logging.getLogger(__name__)


def add_parser(commands: Commands) -> None:
    summary = "listen to a microphone, and publish decisions on a Unix socket"
    parser = commands.add_parser("run", help=summary, description=summary)
    add_model_options(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--device", metavar="PCM", help="an ALSA capture device (default: default)")
    source.add_argument("--input", metavar="AUDIO", help="play this file in real time, then exit")
    parser.add_argument(
        "--socket", metavar="PATH", help=f"default: {SYSTEM_SOCKET} if writable, else under $XDG_RUNTIME_DIR"
    )
    parser.add_argument(
        "--wait-for-subscriber", action="store_true", help="start the audio once a client has subscribed"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from vap_edge.ipc.listener import listening
    from vap_edge.service.service import Service
    from vap_edge.service.sources import open_source, pipeline_for

    config = config_from(args, {"audio.device": args.device, "socket.path": args.socket})
    path = Path(config.socket.path or default_for_service())
    # Until the service runs, SIGTERM unwinds as Ctrl-C does, so that no socket file is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as opened:
        source = opened.enter_context(closing(open_source(args.input, config)))
        pipeline = opened.enter_context(pipeline_for(source, config))
        gc.freeze()  # later collections need not walk everything that was imported
        # Bound only now that the model is warm: a client that can connect will be served.
        service = Service(source, pipeline, opened.enter_context(listening(path)), args.wait_for_subscriber)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: service.stop())
        log.info(
            "ready on %s: %s on %s, from %s (%d Hz, %d channel(s))",
            *(
                path,
                pipeline.manifest.name,
                pipeline.backend,
                source.name,
                source.sample_rate,
                source.channels,
            ),
        )
        service.run()
