"""`vap-edge transcribe`: words for a running service, from a Wyoming speech recogniser."""

import argparse

from vap_edge.cli.options import Commands, add_socket_option


def add_parser(commands: Commands) -> None:
    summary = "give a running service the user's words, from a Wyoming speech recogniser"
    parser = commands.add_parser("transcribe", help=summary, description=summary)
    parser.add_argument("uri", metavar="URI", help="the recogniser: tcp://HOST:PORT or unix:///PATH")
    add_socket_option(parser)
    parser.add_argument("--language", metavar="L", help="such as en; default: the recogniser's own choice")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import asyncio

    from vap_edge.transcriber.bridge import transcribe
    from vap_edge.transcriber.recogniser import Recogniser

    asyncio.run(transcribe(Recogniser(args.uri, args.language or None), args.socket))
