"""Everything that one stream holds on the GPU, and the work of one hop."""

import logging
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vap_edge.errors import BackendError
from vap_edge.model.backends.tensorrt.cuda import Layout
from vap_edge.model.backends.tensorrt.cuda_graph import CudaGraph
from vap_edge.model.backends.tensorrt.engine import Engine
from vap_edge.model.backends.tensorrt.record import rebuild_advice
from vap_edge.model.bundle import Bundle

_NON_BLOCKING = 1  # the stream never waits for other libraries' work on the default one

log = logging.getLogger(__name__)


class GpuTimes(NamedTuple):
    copy_in_s: float
    compute_s: float
    copy_out_s: float


class Runner:
    """`load`, `run`, `reset` and `free` need the GPU's context to be current.

    TensorRT must not write a tensor over one that it reads, so the state has two blocks, which swap roles
    at each hop. Each role has an execution context and a CUDA graph of its own, bound once.
    """

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        self._bundle, self._cuda, self._library = bundle, engine.gpu.cuda, engine.library
        self._graph = graph = bundle.manifest.predictor
        self._input_layout, self._output_layout = Layout(graph.inputs), Layout(graph.outputs)
        # Callers keep these past `free`, so they are ordinary memory and the pinned blocks stay private.
        self.input_block, self.inputs = self._input_layout.zeros()
        self.output_block, self.outputs = self._output_layout.zeros()
        self.cuda_graphs: list[CudaGraph] = []
        self._contexts: list[Any] = []
        self._events: list[Any] = []
        self._allocations: list[Any] = []
        self._stream: Any = None
        self._engine: Engine | None = engine
        self._pinned: list[Any] = []
        self._role = 0

    def load(self) -> None:
        cuda = self._cuda
        self._stream = cuda.Stream(_NON_BLOCKING)
        # The thread sleeps until the last event, where synchronizing the stream would spin a core.
        self._events = [cuda.Event(cuda.event_flags.BLOCKING_SYNC) for _ in range(4)]
        self._bind()
        self.reset()
        for _ in range(2):  # an engine's first run sets things up in ways that can't be captured
            self.run()
        self._capture()
        self.reset()

    def _allocate(self, layout: Layout) -> int:
        self._allocations.append(self._cuda.mem_alloc(4 * layout.floats))
        return int(self._allocations[-1])

    def _bind(self) -> None:
        assert self._engine is not None
        states = self._graph.state
        layout = Layout({state.name: state.shape for state in states})
        self._state_bytes = 4 * layout.floats
        self._fresh_state, *self._states = (self._allocate(layout) for _ in range(3))
        block, tensors = layout.zeros()
        initial = self._engine.initial_state
        for name, tensor in tensors.items():
            tensor[...] = initial[name]
        self._cuda.memcpy_htod_async(self._fresh_state, block, self._stream)
        self._stream.synchronize()

        ends = self._input_layout, self._output_layout
        self._device_in, self._device_out = map(self._allocate, ends)
        self._pinned = [self._cuda.pagelocked_zeros(end.floats, np.float32) for end in ends]
        shared = self._input_layout.addresses(self._device_in) | self._output_layout.addresses(
            self._device_out
        )
        checked, advice = self._library.checked, rebuild_advice(self._bundle)
        for read, written in (self._states, self._states[::-1]):
            self._contexts.append(self._engine.create_context())
            following = layout.addresses(written)
            addresses = shared | layout.addresses(read) | {s.next_name: following[s.name] for s in states}
            for name, address in addresses.items():
                checked(self._contexts[-1].set_tensor_address(name, address), f"bind '{name}'", advice)

    def _enqueue(self, role: int) -> None:
        started = self._contexts[role].execute_async_v3(self._stream.handle)
        self._library.checked(started, "run the engine", "restart the process")

    def _capture(self) -> None:
        try:
            for role in range(2):
                self.cuda_graphs.append(CudaGraph(self._stream.handle, partial(self._enqueue, role)))
        except BackendError as error:
            self._library.take_errors()
            log.warning("no CUDA graph could be captured, so each hop takes more CPU time (%s)", str(error))
            self._free_graphs()

    def run(self) -> None:
        """One hop, from `inputs` to `outputs`. If it fails, the state stays as it was."""
        cuda, stream = self._cuda, self._stream
        began, copied_in, computed, copied_out = self._events
        self._pinned[0][:] = self.input_block
        began.record(stream)
        cuda.memcpy_htod_async(self._device_in, self._pinned[0], stream)
        copied_in.record(stream)
        if self.cuda_graphs:
            self.cuda_graphs[self._role].launch()
        else:
            self._enqueue(self._role)
        computed.record(stream)
        cuda.memcpy_dtoh_async(self._pinned[1], self._device_out, stream)
        copied_out.record(stream)
        copied_out.synchronize()
        self.output_block[:] = self._pinned[1]
        self._role ^= 1

    def wait(self) -> None:
        """Until the GPU has done all that it was given."""
        self._stream.synchronize()

    def times(self) -> GpuTimes:
        """Of the last hop, by the GPU's own clock."""
        return GpuTimes(*(start.time_till(end) / 1000 for start, end in pairwise(self._events)))

    def reset(self) -> None:
        self._cuda.memcpy_dtod_async(
            self._states[self._role], self._fresh_state, self._state_bytes, self._stream
        )

    def _free_graphs(self) -> None:
        while self.cuda_graphs:
            self.cuda_graphs.pop().free()

    def free(self) -> None:
        """Each thing goes before what it depends on, even after a partial `load` or on a failed GPU."""
        try:
            try:
                if self._stream is not None:
                    self.wait()
            finally:
                self._free_graphs()
        finally:
            self._contexts.clear()
            self._engine = None
            while self._allocations:
                self._allocations.pop().free()
            while self._pinned:
                self._pinned.pop().base.free()
            self._events.clear()
            self._stream = None
