"""Showing how a long step is going."""

import logging
import sys
from collections.abc import Collection, Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
log = logging.getLogger(__name__)


def progress(items: Collection[T], doing: str) -> Iterable[T]:
    """A bar on a terminal, and a line in a log."""
    if sys.stderr.isatty():
        return tqdm(items, doing)
    log.info("%s", doing)
    return items
