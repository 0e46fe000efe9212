"""Traces a network into streaming ONNX graphs."""

import io
import math
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from vap_edge.model import bundle
from vap_edge_export.network.model import Encoder, Tensors, VapNetwork
from vap_edge_export.network.state import State, Window, initial_state
from vap_edge_export.tensorrt.operators import OPSET, check_graph, inline_shared_weights
from vap_edge_export.tensorrt.padding import pad_vector_products

_LARGE_BYTES = 2_000_000
Step = Callable[[Tensors, State], tuple[Tensors, State]]


class _FlatStep(nn.Module):
    """One step as the tracer needs it: inputs then state in, outputs then next state out."""

    def __init__(self, network: VapNetwork, step: Step, inputs: list[str], start: State) -> None:
        super().__init__()
        self.network = network  # gives the weights their names
        self.step, self.inputs, self.start = step, inputs, start

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        slots = self.start.tensors
        state = replace(self.start, tensors=dict(zip(slots, tensors[len(self.inputs) :], strict=True)))
        outputs, state = self.step(dict(zip(self.inputs, tensors, strict=False)), state)
        return (*outputs.values(), *(state.tensors[slot] for slot in slots))


def store_compactly(model: onnx.ModelProto) -> None:
    """Keep in 16 bits the weights that lose nothing by it. ONNX Runtime widens them once, at load."""
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 1024 and (values.astype(np.float16) == values).all():
            widen = onnx.helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=tensor.data_type)
            model.graph.node.insert(0, widen)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), widen.input[0]))


def _shapes(tensors: Tensors) -> dict[str, bundle.Shape]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


@dataclass
class GraphWriter:
    """Writes a network's graphs into a folder, and collects the starting values of their state.

    For the CPU, each encoder is a graph that runs on every short block, and attention windows are rings
    that the runtime fills. For TensorRT, one graph does a whole hop and moves its own windows, so nothing is
    left for the host to do.
    """

    network: VapNetwork
    folder: Path
    target: bundle.Target

    def __post_init__(self) -> None:
        self.initial: dict[str, Tensor] = {}

    def write(self) -> tuple[tuple[bundle.Encoder, ...], bundle.Graph]:
        silence = self.network.silence()
        if self.target == "tensorrt":
            return (), self._trace("model.onnx", self.network, silence)
        with torch.no_grad():
            features, _ = self.network.encode(silence, State())
        encoders = tuple(self._encoder(name, encoder) for name, encoder in self.network.encoders.items())
        self.network.predictor.specialise()
        return encoders, self._trace("predictor.onnx", self.network.predictor, features)

    def _encoder(self, name: str, encoder: Encoder) -> bundle.Encoder:
        def step(inputs: Tensors, state: State) -> tuple[Tensors, State]:
            features, state = encoder(inputs["audio"], state)
            return {name: features}, state

        block = self.network.spec.block_samples
        encoder.specialise()
        # One block more than its memory, after which both its state and its output have stopped changing.
        settle = math.ceil(encoder.memory_samples / block) + 1 if encoder.memory_samples else None
        graph = self._trace(f"{name}.onnx", step, {"audio": torch.zeros(1, block)}, encoder.max_blocks > 1)
        pair = None
        if encoder.paired and len(encoder.channels) == 2:
            pair = self._trace(f"{name}-pair.onnx", step, {"audio": torch.zeros(2, block)})
        return bundle.Encoder(
            **msgspec.structs.asdict(graph),
            channels=encoder.channels,
            settle_blocks=settle,
            pair=pair,
            max_blocks=encoder.max_blocks,
        )

    @torch.no_grad()
    def _trace(self, file: str, step: Step, inputs: Tensors, any_length: bool = False) -> bundle.Graph:
        """With `any_length`, the second axis of the inputs and outputs is left open."""
        rings = self.target == "cpu" and not any_length
        names = {module: name for name, module in self.network.named_modules()}
        start = initial_state(step, inputs)
        outputs, _ = step(inputs, start)
        states = tuple(
            bundle.State(
                names[slot],
                tuple(value.shape),
                value.dim() - 2 if rings and isinstance(slot, Window) else None,
                self.target == "cpu" and slot.in_place,
            )
            for slot, value in start.tensors.items()
        )
        # A pair starts as each of its channels does, which has been recorded already.
        self.initial = {names[slot]: value for slot, value in start.tensors.items()} | self.initial
        # Layers take shortcuts for a single frame, so an open length is traced on two.
        examples = [torch.cat([x, x], 1) if any_length else x for x in inputs.values()]
        open_axes = {name: {1: f"{name}.length"} for name in (*inputs, *outputs) if any_length}
        traced = io.BytesIO()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that shapes become constants, which is the aim
            # The TorchScript exporter, because the newer one starts at opset 18.
            torch.onnx.export(
                _FlatStep(
                    self.network, step, list(inputs), replace(start, rings=rings, any_length=any_length)
                ).eval(),
                tuple(tensor.clone() for tensor in (*examples, *start.tensors.values())),
                traced,  # type: ignore[arg-type]
                input_names=[*inputs, *(state.name for state in states)],
                output_names=[*outputs, *(state.next_name for state in states)],
                dynamic_axes=open_axes,
                opset_version=OPSET,
                dynamo=False,
            )
        model = onnx.load_from_string(traced.getvalue())
        results = [*_shapes(outputs).values(), *(state.next_shape for state in states)]
        for declared, shape in zip(model.graph.output, results, strict=True):
            dims = [open_axes.get(declared.name, {}).get(axis, size) for axis, size in enumerate(shape)]
            declared.CopyFrom(onnx.helper.make_tensor_value_info(declared.name, onnx.TensorProto.FLOAT, dims))
        if self.target == "cpu":
            store_compactly(model)
        else:
            inline_shared_weights(model)
            pad_vector_products(model)
            check_graph(model)
        onnx.checker.check_model(model)
        graph = bundle.Graph(file=file, inputs=_shapes(inputs), outputs=_shapes(outputs), state=states)
        apart = self.target == "cpu" and model.ByteSize() > _LARGE_BYTES
        onnx.save(
            model,
            self.folder / file,
            None,
            save_as_external_data=apart,
            location=graph.weights_file,
            size_threshold=1 << 16,
        )
        if apart:  # ONNX makes it private to its owner, and the service is another user
            shutil.copymode(self.folder / file, self.folder / graph.weights_file)
        return graph
