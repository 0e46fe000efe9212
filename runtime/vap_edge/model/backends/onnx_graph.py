"""One ONNX Runtime graph, bound to NumPy buffers."""

import numpy as np

from vap_edge.errors import BackendError
from vap_edge.model.backends import Buffers
from vap_edge.model.backends.onnx_library import ort
from vap_edge.model.bundle import Bundle, Encoder, Graph, Shape

# One gives a kernel several times slower than the two that it replaces. The other wraps each product in
# reshapes.
_SLOW_FUSIONS = ["SkipLayerNormFusion", "MatMulAddFusion"]


def zeroed(shapes: dict[str, Shape]) -> Buffers:
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def open_session(bundle: Bundle, graph: Graph, threads: int = 1) -> ort.InferenceSession:
    """Load a graph, and check that its tensors are the ones that the manifest will have us bind."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if bundle.manifest.target == "tensorrt":
        # Its INT8 weights may be too large for the kernel that this would choose on x86 without VNNI.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    path = bundle.file(graph.file)
    if graph.weights_file in bundle.manifest.hashes:
        bundle.file(graph.weights_file)
    try:
        session = ort.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_FUSIONS
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise bundle.damaged(f"{graph.file}: {' '.join(str(error).split())}") from error
    found = {tensor.name: tuple(tensor.shape) for tensor in session.get_inputs() + session.get_outputs()}
    if isinstance(graph, Encoder) and graph.max_blocks > 1:  # the length of these is left open
        for name, shape in (graph.inputs | graph.outputs).items():
            if name in found:
                found[name] = (found[name][0], shape[1], *found[name][2:])
    if found != graph.tensors:
        name, _ = min(found.items() ^ graph.tensors.items(), key=str)
        raise bundle.damaged(f"{graph.file} and the manifest disagree on '{name}'")
    return session


class StreamState:
    """What a graph carries from step to step.

    A tensor has two buffers, which swap roles at each step, unless it is updated in place. A ring has one,
    which the graph only reads: a long attention window is then never copied.
    """

    def __init__(self, graph: Graph, initial: Buffers) -> None:
        self._initial = initial
        self.first = zeroed({state.name: state.shape for state in graph.state})
        self.second = self.first | zeroed({s.name: s.next_shape for s in graph.state if not s.in_place})
        self._rings = [
            (np.moveaxis(self.first[s.name], s.ring_axis, 0), self.second[s.name].squeeze(s.ring_axis))
            for s in graph.state
            if s.ring_axis is not None
        ]
        self.reset()

    def advance(self) -> None:
        for ring, row in self._rings:
            ring[self.steps % len(ring)] = row
        self.steps += 1

    def reset(self) -> None:
        self.steps = 0
        for name, buffer in self.first.items():
            buffer[...] = self._initial[name]


class BoundGraph:
    """A session that reads and writes the caller's buffers, and `rows` of a stream's state."""

    def __init__(
        self,
        session: ort.InferenceSession,
        graph: Graph,
        inputs: Buffers,
        outputs: Buffers,
        state: StreamState,
        rows: slice = slice(None),
    ) -> None:
        self._session = session
        self.state = state
        self._buffers = inputs, outputs  # the bindings hold bare addresses
        swaps = any(tensor.ring_axis is None and not tensor.in_place for tensor in graph.state)
        self._bindings = [session.io_binding() for _ in range(1 + swaps)]
        for odd, binding in enumerate(self._bindings):
            reads, writes = dict(inputs), dict(outputs)
            for tensor in graph.state:
                pair = state.first[tensor.name][rows], state.second[tensor.name][rows]
                swapped = odd and tensor.ring_axis is None
                reads[tensor.name], writes[tensor.next_name] = pair[::-1] if swapped else pair
            for bind, buffers in ((binding.bind_input, reads), (binding.bind_output, writes)):
                for name, buffer in buffers.items():
                    if buffer.shape != graph.tensors[name]:
                        raise BackendError(
                            f"{graph.file} does not fit its bundle at '{name}': export it again"
                        )
                    bind(name, "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)

    def run(self) -> None:
        try:
            self._session.run_with_iobinding(self._bindings[self.state.steps % len(self._bindings)])
        except RuntimeError as error:
            raise BackendError(f"ONNX Runtime failed: {error}") from error
        self.state.advance()
