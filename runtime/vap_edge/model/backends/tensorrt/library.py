"""TensorRT's Python module, and the log in which it explains its failures."""

import importlib
import logging
from collections import deque
from functools import cache
from typing import Any, TypeVar

from vap_edge.errors import BackendError

OLDEST, TOO_NEW = (10, 3), (12, 0)

T = TypeVar("T")
log = logging.getLogger(__name__)


def import_tensorrt() -> Any:
    try:
        trt = importlib.import_module("tensorrt")
    except ImportError as error:
        raise BackendError(
            f"cannot import TensorRT ({error}): install vap-edge's 'tensorrt' extra; on a Jetson, also apt's "
            "python3-libnvinfer, in a virtual environment made with --system-site-packages"
        ) from error
    release = tuple(int(part) for part in trt.__version__.split(".")[:2])
    if not OLDEST <= release < TOO_NEW:
        remedy = (
            "upgrade it (on a Jetson, to JetPack 6.1 or later)" if release < OLDEST else "upgrade vap-edge"
        )
        raise BackendError(f"TensorRT is {trt.__version__}, and this release works with 10.3 to 11: {remedy}")
    return trt


class Library:
    """TensorRT reports a failure by returning None or False, and gives the reason only to its logger."""

    def __init__(self, trt: Any) -> None:
        errors: deque[str] = deque(maxlen=3)

        class Logger(trt.ILogger):  # type: ignore[misc]
            def log(self, severity: Any, message: str) -> None:
                if severity in (trt.ILogger.Severity.INTERNAL_ERROR, trt.ILogger.Severity.ERROR):
                    errors.append(message)
                elif severity == trt.ILogger.Severity.WARNING:
                    log.warning("TensorRT: %s", message)

        self.trt = trt
        self.logger = Logger()
        self._errors = errors

    def take_errors(self) -> str:
        """What has been logged as an error since the last call, on one line."""
        text = " ".join("; ".join(self._errors).split())
        self._errors.clear()
        return text or "it gave no reason"

    def checked(self, result: T | None, action: str, remedy: str) -> T:
        if result is None or result is False:
            raise BackendError(f"TensorRT could not {action} ({self.take_errors()}): {remedy}")
        return result


@cache
def library(trt: Any) -> Library:
    """TensorRT keeps the first logger that it is given, so there is one for the life of the process."""
    return Library(trt)
