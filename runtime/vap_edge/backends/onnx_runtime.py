"""The CPU backend: ONNX Runtime, bound to NumPy buffers."""

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from vap_edge.backends import BackendName, Buffers
from vap_edge.bundle import Bundle, Encoder, Graph, Shape
from vap_edge.errors import BackendError


def zeroed(shapes: dict[str, Shape]) -> Buffers:
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def open_session(bundle: Bundle, graph: Graph, threads: int = 1) -> ort.InferenceSession:
    """Load a graph, and check that its tensors are the ones that the manifest will have us bind."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 4  # failures arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    path = bundle.file(graph.file)
    try:
        session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise bundle.damaged(f"{graph.file}: {' '.join(str(error).split())}") from error
    stated = graph.inputs | graph.outputs
    for state in graph.state:
        stated |= {state.name: state.shape, state.next_name: state.next_shape}
    found = {tensor.name: tuple(tensor.shape) for tensor in session.get_inputs() + session.get_outputs()}
    if found != stated:
        name, _ = min(found.items() ^ stated.items(), key=str)
        raise bundle.damaged(f"{graph.file} and the manifest disagree on '{name}'")
    return session


class BoundGraph:
    """One stream through a session, reading and writing the caller's buffers and carrying its own state.

    A state tensor has two buffers, which swap roles at each step. A ring has one, which the graph only reads:
    a long attention window is then never copied.
    """

    def __init__(
        self, session: ort.InferenceSession, graph: Graph, inputs: Buffers, outputs: Buffers, initial: Buffers
    ) -> None:
        self._session = session
        self._initial = initial
        self._state = zeroed({state.name: state.shape for state in graph.state})
        self._next = zeroed({state.name: state.next_shape for state in graph.state})
        self._buffers = inputs, outputs  # the bindings hold bare addresses
        self._rings = [
            (np.moveaxis(self._state[s.name], s.ring_axis, 0), self._next[s.name].squeeze(s.ring_axis))
            for s in graph.state
            if s.ring_axis is not None
        ]
        self._bindings = [session.io_binding(), session.io_binding()]
        for odd, binding in enumerate(self._bindings):
            reads, writes = dict(inputs), dict(outputs)
            for state in graph.state:
                pair = self._state[state.name], self._next[state.name]
                swapped = odd and state.ring_axis is None
                reads[state.name], writes[state.next_name] = pair[::-1] if swapped else pair
            for bind, buffers in ((binding.bind_input, reads), (binding.bind_output, writes)):
                for name, buffer in buffers.items():
                    bind(name, "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data)
        self.reset()

    def run(self) -> None:
        try:
            self._session.run_with_iobinding(self._bindings[self._steps & 1])
        except RuntimeError as error:
            raise BackendError(f"ONNX Runtime failed: {error}") from error
        for ring, row in self._rings:
            ring[self._steps % len(ring)] = row
        self._steps += 1

    def reset(self) -> None:
        self._steps = 0
        for name, buffer in self._state.items():
            buffer[...] = self._initial[name]


class ChannelEncoder:
    """An encoder on one channel. It rests during digital silence, where its output is known to repeat."""

    def __init__(
        self, session: ort.InferenceSession, graph: Encoder, audio: NDArray[np.float32], initial: Buffers
    ) -> None:
        outputs = zeroed(graph.outputs)
        (self.features,) = outputs.values()
        self._audio = audio
        self._graph = BoundGraph(session, graph, {"audio": audio}, outputs, initial)
        self._settle_blocks = graph.settle_blocks or float("inf")
        self._silent_blocks = 0

    def run(self) -> None:
        """Encode the block in `audio` ([1, block_samples]) into `features` ([1, frames, width])."""
        self._silent_blocks = 0 if np.count_nonzero(self._audio) else self._silent_blocks + 1
        if self._silent_blocks <= self._settle_blocks:
            self._graph.run()

    def reset(self) -> None:
        self._silent_blocks = 0
        self._graph.reset()


class OnnxRuntimeBackend:
    name: BackendName = "onnxruntime"

    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        manifest = bundle.manifest
        initial = bundle.initial_state()
        self.inputs = zeroed(manifest.predictor.inputs)
        self.outputs = zeroed(manifest.predictor.outputs)
        self.audio = self.inputs.get("audio", np.zeros((2, manifest.block_samples), np.float32))
        self._blocks_per_hop = manifest.hop_samples // manifest.block_samples
        self._block = 0
        session = open_session(bundle, manifest.predictor, threads)
        self._predictor: BoundGraph | None = BoundGraph(
            session, manifest.predictor, self.inputs, self.outputs, initial
        )
        # Each encoder with the place of its features in the predictor's input: [block, 1, frames, width].
        self._encoders: list[tuple[ChannelEncoder, NDArray[np.float32]]] = []
        for graph in manifest.encoders:
            session = open_session(bundle, graph, threads)
            ((name, shape),) = graph.outputs.items()
            for channel, features in zip(graph.channels, self.inputs[name], strict=True):
                encoder = ChannelEncoder(session, graph, self.audio[channel : channel + 1], initial)
                self._encoders.append((encoder, features.reshape(-1, *shape)))
        streams = [
            (graph.inputs["audio"], len(slots)) for graph in manifest.encoders for _, slots in self._encoders
        ]
        if any(stream != ((1, manifest.block_samples), self._blocks_per_hop) for stream in streams):
            raise bundle.damaged("its block and hop do not fit its graphs")

    def step(self) -> bool:
        if self._predictor is None:
            raise BackendError("the model has been closed: open a new one")
        for encoder, slots in self._encoders:
            encoder.run()
            slots[self._block] = encoder.features
        self._block = (self._block + 1) % self._blocks_per_hop
        if self._block:
            return False
        self._predictor.run()
        return True

    def reset(self) -> None:
        self._block = 0
        for encoder, _ in self._encoders:
            encoder.reset()
        if self._predictor is not None:
            self._predictor.reset()

    def close(self) -> None:
        self._predictor = None
        self._encoders = []
