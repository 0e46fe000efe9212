"""A deserialized engine: the weights on the GPU, which any number of streams share."""

import logging
import weakref
from typing import Any

from vap_edge.errors import BackendError
from vap_edge.model.backends.tensorrt.cuda import Gpu, open_gpu
from vap_edge.model.backends.tensorrt.library import import_tensorrt, library
from vap_edge.model.backends.tensorrt.record import rebuild_advice
from vap_edge.model.bundle import Bundle

log = logging.getLogger(__name__)


def _release(gpu: Gpu, handles: list[Any]) -> None:
    try:
        with gpu.current():
            while handles:
                handles.pop()
    except BackendError as error:  # it would only hide the failure that led here
        log.warning("while freeing the engine: %s", str(error))


class Engine:
    """It is freed when nothing refers to it any more, or at exit while CUDA still works."""

    def __init__(self, bundle: Bundle, plan: bytes) -> None:
        self.library = library(import_tensorrt())
        self.gpu = open_gpu()
        self.initial_state = bundle.initial_state()
        self._handles: list[Any] = []  # TensorRT's runtime, then the engine, which must go first
        weakref.finalize(self, _release, self.gpu, self._handles)
        with self.gpu.current():
            self._load(bundle, plan)

    def _load(self, bundle: Bundle, plan: bytes) -> None:
        trt, checked, advice = self.library.trt, self.library.checked, rebuild_advice(bundle)
        try:
            self._handles.append(trt.Runtime(self.library.logger))
        except TypeError:  # how the bindings say that the constructor gave nothing
            checked(None, "start", "check the GPU's driver")
        engine = checked(self._handles[0].deserialize_cuda_engine(plan), "load the engine", advice)
        self._handles.append(engine)
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        found = {
            (name, tuple(engine.get_tensor_shape(name)), engine.get_tensor_dtype(name)) for name in names
        }
        tensors = bundle.manifest.predictor.tensors
        stated = {(name, shape, trt.DataType.FLOAT) for name, shape in tensors.items()}
        if found != stated:
            name = min(name for name, _, _ in found ^ stated)
            raise BackendError(f"the engine and the manifest disagree on '{name}': {advice}")

    def create_context(self) -> Any:
        """An execution context. The GPU's context must be current."""
        context = self._handles[-1].create_execution_context()
        return self.library.checked(context, "prepare the engine", "free some GPU memory")
