"""The GPU through pycuda: its context, and the layout of tensors in its memory."""

import importlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import BackendError
from vap_edge.model.backends import Buffers
from vap_edge.model.bundle import Shape

_ALIGNMENT_FLOATS = 256 // 4  # TensorRT needs each tensor on a 256-byte boundary, as CUDA's allocations are


class Gpu:
    """The first CUDA device. `CUDA_VISIBLE_DEVICES` chooses which that is."""

    def __init__(self, cuda: Any) -> None:
        self.cuda = cuda
        try:
            cuda.init()
            device = cuda.Device(0)
            self.name: str = device.name()
            self.capability = ".".join(map(str, device.compute_capability()))
            # The primary context is the one that TensorRT uses, and any other CUDA library in the process.
            self._context = device.retain_primary_context()
        except cuda.Error as error:
            raise BackendError(
                f"no GPU can be used ({error}): check the driver, and that this user is in the groups "
                "video and render"
            ) from error

    @contextmanager
    def current(self) -> Iterator[None]:
        """Use the GPU from this thread, whichever it is, and leave the thread as it was."""
        try:
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()
        except self.cuda.MemoryError as error:
            raise BackendError(
                f"the GPU is out of memory ({error}): free some, or use a smaller model"
            ) from error
        except self.cuda.Error as error:
            raise BackendError(f"the GPU has failed ({error}): restart the process") from error


# One for the life of the process: pycuda can release a context only on the thread that retained it, and
# leaves the released context current there.
_shared_gpu = cache(Gpu)


def open_gpu() -> Gpu:
    try:
        cuda = importlib.import_module("pycuda.driver")
    except ImportError as error:
        raise BackendError(
            f"cannot import pycuda ({error}): install the NVIDIA driver and vap-edge's 'tensorrt' extra "
            '(in a clone: pip install ".[tensorrt]")'
        ) from error
    return _shared_gpu(cuda)


class Layout:
    """Float32 tensors side by side in one block, so that one copy moves them all."""

    def __init__(self, shapes: dict[str, Shape]) -> None:
        self._shapes = shapes
        self._starts = {}
        self.floats = 0
        for name, shape in shapes.items():
            self._starts[name] = self.floats
            self.floats += math.ceil(math.prod(shape) / _ALIGNMENT_FLOATS) * _ALIGNMENT_FLOATS

    def zeros(self) -> tuple[NDArray[np.float32], Buffers]:
        """A block in ordinary memory, and each tensor's view of it."""
        block = np.zeros(self.floats, np.float32)
        return block, {
            name: block[self._starts[name] :][: math.prod(shape)].reshape(shape)
            for name, shape in self._shapes.items()
        }

    def addresses(self, block_address: int) -> dict[str, int]:
        return {name: block_address + 4 * start for name, start in self._starts.items()}
