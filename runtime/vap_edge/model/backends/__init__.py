"""Inference backends. Each runs a bundle's graphs on buffers that it allocates once."""

from typing import Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import BackendError
from vap_edge.model.bundle import Bundle

BackendName = Literal["onnxruntime", "tensorrt"]
MAX_THREADS = 64
Buffers = dict[str, NDArray[np.float32]]


class Backend(Protocol):
    """One stream's state and buffers."""

    name: BackendName
    audio: NDArray[np.float32]
    """[2, block_samples], user then agent. Fill it before each `step`."""
    inputs: Buffers
    """The predictor's inputs, such as `agent_speaking` where the model has it."""
    outputs: Buffers
    """The predictor's outputs, overwritten by each `step` that returns true."""

    def step(self) -> bool:
        """Take one block. True when it completed a hop."""

    def reset(self) -> None:
        """Return to the state of a fresh start."""

    def close(self) -> None:
        """Free everything. Closing twice is harmless."""


class Weights(Protocol):
    """A bundle as a backend has loaded it. It never changes, so any thread may use it."""

    def open(self) -> Backend:
        """A new stream, which keeps the weights alive until it is closed."""


def load_weights(bundle: Bundle, name: str = "onnxruntime", threads: int = 1) -> Weights:
    """Only the chosen backend's libraries are imported, and there is no falling back to another."""
    if name == "onnxruntime":
        from vap_edge.model.backends.onnx_runtime import Sessions

        return Sessions(bundle, threads)
    if name == "tensorrt":
        from vap_edge.model.backends.tensorrt.backend import InstalledEngine

        return InstalledEngine(bundle)
    raise BackendError(f"the backend '{name}' does not exist: choose from {', '.join(get_args(BackendName))}")


def open_backend(bundle: Bundle, name: str = "onnxruntime", threads: int = 1) -> Backend:
    """A stream with weights of its own."""
    return load_weights(bundle, name, threads).open()
