"""`python -m vap_edge.demo`: play the dialogue through the real service, and print what a client receives."""

import argparse
import sys

from vap_edge.cli.entry import run_command
from vap_edge.cli.options import add_model_options, forwarded
from vap_edge.demo import DIALOGUE, script
from vap_edge.ipc.wire import decode_message
from vap_edge.messages import Frame, Timed
from vap_edge.service.child import ChildService


def run(args: argparse.Namespace) -> None:
    unsaid = script()
    options = ["--input", str(DIALOGUE), "--wait-for-subscriber", *forwarded(args)]
    # Frames are not shown: they only tell us when to print each line of the script.
    with ChildService(*options) as service, service.connect(frames=True) as client:
        for line in client.lines():
            message = decode_message(line)
            while unsaid and isinstance(message, Timed) and unsaid[0].start_s <= message.t:
                said = unsaid.pop(0)
                print(
                    f'\n{said.start_s:.2f}-{said.end_s:.2f} s, {said.speaker}: "{said.text}"', file=sys.stderr
                )
            if not isinstance(message, Frame):
                print(line.decode(), end="", flush=True)
        service.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m vap_edge.demo", description=__doc__)
    add_model_options(parser)
    parser.set_defaults(run=run)
    sys.exit(run_command(parser, None))
