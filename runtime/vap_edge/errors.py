"""Errors that a user can act on. Commands print them as one line, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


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
