"""Errors that a user can act on. Commands print them as one line, without a traceback."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_RAW_BYTE = re.compile("[\udc80-\udcff]")
# C0 and C1, what reverses the direction of text, and what can't be encoded.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class VapEdgeError(Exception):
    """The message names the cause and the remedy."""


class InputError(VapEdgeError, ValueError):
    """A file, option, setting or message is not what was expected."""


class BundleError(VapEdgeError):
    """A model bundle is missing, damaged or made for something else."""


class BackendError(VapEdgeError):
    """An inference backend is unavailable or has failed."""


class FatalBackendError(BackendError):
    """The backend has failed in a way that only a new process can mend."""


def printable(text: str) -> str:
    """On one line, with escape codes, and a file name's bytes that are not UTF-8, spelt out as in Python."""
    text = _RAW_BYTE.sub(lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", " ".join(text.splitlines()))
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Say which file an `InputError` inside the block is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise VapEdgeError(
            f"{error.name} is not installed: install vap-edge's '{extra}' extra "
            f'(in a clone: pip install ".[{extra}]")'
        ) from error
