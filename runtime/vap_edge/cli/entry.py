"""What every command shares: logs on stderr, and a failure as one line and an exit code."""

import argparse
import contextlib
import errno
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence

from vap_edge.errors import VapEdgeError, printable
from vap_edge.logs import OneLineFormatter

FAILURE = 1
USAGE = 2
_PACKAGES = ("vap_edge", "vap_edge_bench", "vap_edge_export")
# The file that was being opened is not to blame for these.
_SHORTAGES = {
    errno.EMFILE: "raise the limit (`ulimit -n`, or LimitNOFILE= in the unit)",
    errno.ENFILE: "close other programs",
    errno.ENOMEM: "close other programs",
    errno.ENOSPC: "free some, or write to another disk",
}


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
        print(f"{printable(complaint.getvalue().splitlines()[-1])} (see --help)", file=sys.stderr)
        return USAGE
    except VapEdgeError as error:  # an option needs an extra
        return _fail(parser, error)

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(OneLineFormatter(f"{parser.prog}: %(message)s"))
    logging.basicConfig(handlers=[handler])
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
    except (VapEdgeError, OSError, UnicodeEncodeError) as error:
        return _fail(parser, error)
    return code or 0


def _fail(parser: argparse.ArgumentParser, error: Exception) -> int:
    print(f"{parser.prog}: error: {printable(_explained(error))}", file=sys.stderr)
    return FAILURE


def _explained(error: Exception) -> str:
    if isinstance(error, UnicodeEncodeError):
        around = error.object[max(error.start - 30, 0) : error.end + 30]
        return f"'{around}' can't be written as {error.encoding}: rename it, or use a UTF-8 locale"
    if not isinstance(error, OSError):
        return str(error)
    if error.errno in _SHORTAGES:
        return f"{error.strerror}: {_SHORTAGES[error.errno]}"
    if error.filename:
        return f"{error.filename}: {error.strerror}: check the path and its permissions"
    return str(error)
