"""A bundle's engine as a `Backend`."""

import logging
import threading
import weakref
from collections.abc import Callable

from vap_edge.errors import BackendError, BundleError, FatalBackendError
from vap_edge.model.backends import BackendName
from vap_edge.model.backends.tensorrt.cuda import Gpu, open_gpu
from vap_edge.model.backends.tensorrt.engine import Engine
from vap_edge.model.backends.tensorrt.library import import_tensorrt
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


class InstalledEngine(Engine):
    """The engine that was installed in the bundle, if that was built for this machine."""

    def __init__(self, bundle: Bundle) -> None:
        check_target(bundle)
        trt = import_tensorrt()
        plan, record = read_engine(bundle)
        here = Platform.of(open_gpu(), trt)
        if record.platform != here:
            raise BundleError(
                f"the engine in {bundle.folder} was built for {record.platform}, and this is {here}: "
                f"{rebuild_advice(bundle)}"
            )
        super().__init__(bundle, plan)
        self._bundle = bundle

    def open(self) -> "TensorRtBackend":
        return TensorRtBackend(self._bundle, self)


class TensorRtBackend:
    """It may be opened, stepped and closed on different threads."""

    name: BackendName = "tensorrt"

    def __init__(self, bundle: Bundle, engine: Engine | bytes) -> None:
        """`engine` is one to share, or a plan that has just been built."""
        if not isinstance(engine, Engine):
            engine = Engine(bundle, engine)
        self._gpu = engine.gpu
        self.platform = Platform.of(self._gpu, engine.library.trt)
        self._runner = runner = Runner(bundle, engine)
        self.inputs, self.outputs, self.audio = runner.inputs, runner.outputs, runner.inputs["audio"]
        self.copied_bytes = runner.input_block.nbytes, runner.output_block.nbytes
        """To the GPU and back, at each hop."""
        # A backend that is never closed is released as it is collected, or at exit while CUDA still works.
        # Another thread may be in the middle of a step then.
        self._lock = threading.RLock()
        self._release = weakref.finalize(self, _release, self._gpu, runner, self._lock)
        try:
            with self._gpu.current():
                runner.load()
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
            self._on_gpu(self._runner.run)
        return True

    def _on_gpu(self, work: Callable[[], None]) -> None:
        try:
            with self._gpu.current():
                work()
        except BackendError as error:
            if self._gpu_is_lost():
                raise FatalBackendError(str(error)) from error
            raise

    def _gpu_is_lost(self) -> bool:
        """After some errors, such as an illegal address, CUDA fails every call until the process ends."""
        try:
            with self._gpu.current():
                self._runner.wait()
        except BackendError:
            return True
        return False

    def last_times(self) -> GpuTimes:
        with self._lock, self._gpu.current():
            return self._runner.times()

    def reset(self) -> None:
        with self._lock:
            if self._release.alive:
                self._on_gpu(self._runner.reset)

    def close(self) -> None:
        self._release()
