"""Log lines that can neither drive a terminal nor fill a disk."""

import logging
import math
import time

from vap_edge.errors import printable

_REPEAT_S = 60.0


class OneLineFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


class Recurring:
    """A warning that is logged at once, and after that once a minute at most, with a count."""

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._logged = -math.inf
        self._unlogged = 0

    def warn(self, text: str) -> None:
        if (now := time.monotonic()) - self._logged < _REPEAT_S:
            self._unlogged += 1
            return
        more = f" (and {self._unlogged} more since the last such line)" if self._unlogged else ""
        self._log.warning("%s%s", text, more)
        self._logged, self._unlogged = now, 0
