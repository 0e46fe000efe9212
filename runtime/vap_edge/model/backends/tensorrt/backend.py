"""A bundle's engine as a `Backend`."""

import logging
import threading
import weakref

from vap_edge.errors import BackendError, BundleError
from vap_edge.model.backends import BackendName
from vap_edge.model.backends.tensorrt.cuda import Gpu, open_gpu
from vap_edge.model.backends.tensorrt.library import import_tensorrt, library
from vap_edge.model.backends.tensorrt.record import Platform, check_target, read_engine, rebuild_advice
from vap_edge.model.backends.tensorrt.runner import GpuTimes, Runner
from vap_edge.model.bundle import Bundle

log = logging.getLogger(__name__)


def _release(gpu: Gpu, runner: Runner, lock: "threading.RLock") -> None:
    try:
        with lock, gpu.current():
            runner.free()
    except BackendError as error:  # it would only hide the failure that led here
        log.warning("while closing the engine: %s", str(error))


class TensorRtBackend:
    """It may be opened, stepped and closed on different threads."""

    name: BackendName = "tensorrt"

    @classmethod
    def open(cls, bundle: Bundle) -> "TensorRtBackend":
        """On the engine that was installed in the bundle, if that was built for this machine."""
        check_target(bundle)
        trt = import_tensorrt()
        plan, record = read_engine(bundle)
        here = Platform.of(open_gpu(), trt)
        if record.platform != here:
            raise BundleError(
                f"the engine in {bundle.folder} was built for {record.platform}, and this is {here}: "
                f"{rebuild_advice(bundle)}"
            )
        return cls(bundle, plan)

    def __init__(self, bundle: Bundle, plan: bytes) -> None:
        trt = import_tensorrt()
        self._gpu = open_gpu()
        self.platform = Platform.of(self._gpu, trt)
        self._runner = runner = Runner(bundle, self._gpu, library(trt))
        self.inputs, self.outputs, self.audio = runner.inputs, runner.outputs, runner.inputs["audio"]
        self.copied_bytes = runner.input_block.nbytes, runner.output_block.nbytes
        """To the GPU and back, at each hop."""
        # A backend that is never closed is released as it is collected, or at exit while CUDA still works.
        # Another thread may be in the middle of a step then.
        self._lock = threading.RLock()
        self._release = weakref.finalize(self, _release, self._gpu, runner, self._lock)
        try:
            with self._gpu.current():
                runner.load(plan)
        except BaseException:
            self.close()
            raise

    @property
    def replays_cuda_graph(self) -> bool:
        return bool(self._runner.cuda_graphs)

    def step(self) -> bool:
        with self._lock:
            if not self._release.alive:
                raise BackendError("the model has been closed: open a new one")
            with self._gpu.current():
                self._runner.run()
        return True

    def last_times(self) -> GpuTimes:
        with self._lock, self._gpu.current():
            return self._runner.times()

    def reset(self) -> None:
        with self._lock:
            if self._release.alive:
                with self._gpu.current():
                    self._runner.reset()

    def close(self) -> None:
        self._release()
