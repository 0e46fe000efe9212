"""CUDA graphs, which launch an engine's hundreds of small kernels with one call.

pycuda has none, so these are the driver's own functions. They act on the context that pycuda made current.
"""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int, c_ulonglong, c_void_p

from vap_edge.errors import BackendError

_THREAD_LOCAL = 1  # what other threads ask of CUDA meanwhile neither fails nor spoils the capture


class CudaGraph:
    """What `enqueue` puts on the stream, recorded without being run. Its addresses are fixed from then on."""

    def __init__(self, stream_handle: int, enqueue: Callable[[], None]) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise BackendError(str(error)) from error
        self._stream = c_void_p(stream_handle)
        self._executable = c_void_p()
        graph = c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, c_int(_THREAD_LOCAL))
        try:
            try:
                enqueue()
            finally:
                # Whatever happened, or the stream would go on recording instead of working.
                self._call("cuStreamEndCapture", self._stream, byref(graph))
            self._call("cuGraphInstantiateWithFlags", byref(self._executable), graph, c_ulonglong(0))
        finally:
            if graph:
                self._call("cuGraphDestroy", graph)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise BackendError(f"{function} gave CUDA error {status}")

    def launch(self) -> None:
        try:
            self._call("cuGraphLaunch", self._executable, self._stream)
        except BackendError as error:
            raise BackendError(f"the GPU has failed ({error}): restart the process") from error

    def free(self) -> None:
        self._call("cuGraphExecDestroy", self._executable)
