"""The CPU backend: encoders on each block, then the predictor once a hop."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import BackendError
from vap_edge.model.backends import BackendName, Buffers
from vap_edge.model.backends.onnx_graph import BoundGraph, StreamState, open_session, zeroed
from vap_edge.model.bundle import Bundle, Encoder, Graph


class Sessions:
    """A session for each of a bundle's graphs. ONNX Runtime lets several threads run one at once."""

    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        self.manifest = manifest = bundle.manifest
        self.initial_state = bundle.initial_state()
        pairs = [encoder.pair for encoder in manifest.encoders if encoder.pair]
        graphs = [manifest.predictor, *manifest.encoders, *pairs]
        self._sessions = {graph.file: open_session(bundle, graph, threads) for graph in graphs}

    def bind(
        self, graph: Graph, inputs: Buffers, outputs: Buffers, state: StreamState, rows: slice = slice(None)
    ) -> BoundGraph:
        return BoundGraph(self._sessions[graph.file], graph, inputs, outputs, state, rows)

    def open(self) -> "OnnxRuntimeBackend":
        return OnnxRuntimeBackend(self)


class _Rest:
    """Tells when a channel has been digitally silent for so long that an encoder's output repeats."""

    def __init__(self, graph: Encoder, audio: NDArray[np.float32]) -> None:
        self._settle_blocks = graph.settle_blocks or float("inf")
        (self._row,) = audio
        # Our voice encoder starts as endless silence would have left it, so its first output is final.
        self._at_start = self._settle_blocks - 1 if graph.gives_voice and graph.settle_blocks else 0
        self.reset()

    def reset(self) -> None:
        self._silent_blocks = self._at_start

    def awake(self) -> bool:
        """Call once a block."""
        row = self._row
        self._silent_blocks = 0 if row.item(-1) or row.dot(row) else self._silent_blocks + 1
        return self._silent_blocks <= self._settle_blocks


class ChannelEncoder:
    """Encodes the block in `audio` ([1, block_samples]) into `features` ([1, frames, width])."""

    def __init__(self, sessions: Sessions, graph: Encoder, audio: NDArray[np.float32]) -> None:
        self.audio, self.max_blocks, outputs = audio, graph.max_blocks, zeroed(graph.outputs)
        (self.features,) = outputs.values()
        self._state = StreamState(graph, sessions.initial_state)
        self._graph = sessions.bind(graph, {"audio": audio}, outputs, self._state)
        self._rest = _Rest(graph, audio)
        self._longer = {}
        for count in range(2, graph.max_blocks + 1):
            longer = graph.for_blocks(count)
            inputs, outputs = zeroed(longer.inputs), zeroed(longer.outputs)
            bound = sessions.bind(longer, inputs, outputs, self._state)
            (features,) = outputs.values()
            self._longer[count] = inputs["audio"], bound, features[:, -self.features.shape[1] :]

    def run(self) -> None:
        if self._rest.awake():
            self._graph.run()

    def run_on(self, blocks: Sequence[NDArray[np.float32]]) -> None:
        """Hear these instead, at once if the graph can. `features` are then those of the last."""
        if len(blocks) in self._longer:
            audio, graph, features = self._longer[len(blocks)]
            np.concatenate(blocks, axis=1, out=audio)
            graph.run()
            self.features[...] = features
            return
        for block in blocks:
            self.audio[...] = block
            self.run()

    def reset(self) -> None:
        self._rest.reset()
        self._state.reset()


class PairEncoder:
    """The same for both channels: together, or one alone while the other rests.

    A resting channel has the same state in both buffers, so it does not matter that they go on swapping.
    """

    def __init__(self, sessions: Sessions, graph: Encoder, pair: Graph, audio: NDArray[np.float32]) -> None:
        outputs = zeroed(pair.outputs)
        ((name, self.features),) = outputs.items()
        self._state = StreamState(pair, sessions.initial_state)
        both = sessions.bind(pair, {"audio": audio}, outputs, self._state)
        rows = slice(0, 1), slice(1, 2)
        user, agent = (
            sessions.bind(graph, {"audio": audio[row]}, {name: self.features[row]}, self._state, row)
            for row in rows
        )
        self._graphs = {(True, True): both, (True, False): user, (False, True): agent}
        self._user, self._agent = (_Rest(graph, audio[row]) for row in rows)

    def run(self) -> None:
        if graph := self._graphs.get((self._user.awake(), self._agent.awake())):
            graph.run()

    def reset(self) -> None:
        self._user.reset()
        self._agent.reset()
        self._state.reset()


class OnnxRuntimeBackend:
    name: BackendName = "onnxruntime"

    def __init__(self, sessions: Sessions) -> None:
        manifest = sessions.manifest
        self.inputs = zeroed(manifest.predictor.inputs)
        self.outputs = zeroed(manifest.predictor.outputs)
        self.audio = self.inputs.get("audio", np.zeros((2, manifest.block_samples), np.float32))
        self._blocks_per_hop = manifest.hop_samples // manifest.block_samples
        self._block = 0
        self._state = StreamState(manifest.predictor, sessions.initial_state)
        self._predictor: BoundGraph | None = sessions.bind(
            manifest.predictor, self.inputs, self.outputs, self._state
        )
        self.encoders: list[tuple[ChannelEncoder | PairEncoder, list[NDArray[np.float32]]]] = []
        """Each with the place of each block's features in the predictor's input."""
        for graph in manifest.encoders:
            (features,) = (self.inputs[name] for name in graph.outputs)
            if graph.pair:
                self._add(PairEncoder(sessions, graph, graph.pair, self.audio), features)
            else:
                for channel, rows in zip(graph.channels, features[:, None], strict=True):
                    self._add(ChannelEncoder(sessions, graph, self.audio[channel : channel + 1]), rows)

    def _add(self, encoder: ChannelEncoder | PairEncoder, features: NDArray[np.float32]) -> None:
        self.encoders.append((encoder, np.split(features, self._blocks_per_hop, axis=1)))

    def step(self) -> bool:
        self._opened()
        for encoder, slots in self.encoders:
            encoder.run()
            slots[self._block][:] = encoder.features
        self._block = (self._block + 1) % self._blocks_per_hop
        if self._block:
            return False
        self.predict()
        return True

    def predict(self) -> None:
        """The last part of a step, for a caller that runs the `encoders` itself."""
        self._opened().run()

    def _opened(self) -> BoundGraph:
        if self._predictor is None:
            raise BackendError("the model has been closed: open a new one")
        return self._predictor

    def reset(self) -> None:
        self._block = 0
        for encoder, _ in self.encoders:
            encoder.reset()
        self._state.reset()

    def close(self) -> None:
        self._predictor = None
        self.encoders.clear()
