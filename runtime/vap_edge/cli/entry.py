"""What every command shares: logs on stderr, and a failure as one line and an exit code."""

import argparse
import contextlib
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from vap_edge.errors import VapEdgeError

FAILURE = 1
USAGE = 2
_PACKAGES = ("vap_edge", "vap_edge_bench", "vap_edge_export")


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Parse `argv`, call `args.run(args)` and return the exit code: its result, where it gives one."""
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            args = parser.parse_args(argv)
    except SystemExit as stop:
        if not stop.code:
            return 0
        # argparse puts a screenful of usage before the line that matters.
        print(f"{complaint.getvalue().splitlines()[-1]} (see --help)", file=sys.stderr)
        return USAGE
    except VapEdgeError as error:  # an option needs an extra
        return _fail(parser, error)

    logging.basicConfig(stream=sys.stderr, format=f"{parser.prog}: %(message)s")
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        code = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (VapEdgeError, OSError) as error:
        return _fail(parser, error)
    return code or 0


def _fail(parser: argparse.ArgumentParser, error: Exception) -> int:
    print(f"{parser.prog}: error: {_one_line(error)}", file=sys.stderr)
    return FAILURE


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}: check the path and its permissions"
    return " ".join(str(error).splitlines())
