"""The text model as the one file that the runtime reads, and back."""

import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from vap_edge.words.model import FORMAT_VERSION, TextModel
from vap_edge_export.graphs import store_compactly
from vap_edge_export.network.text import TextNetwork
from vap_edge_export.tensorrt.operators import OPSET

# It learns from the Schema-Guided Dialogue corpus, which asks for this.
_LICENCE = "CC BY-SA 4.0: see vap-edge's NOTICE for the data that it learnt from"


def _gates_for_torch(weight: NDArray[np.float32]) -> torch.Tensor:
    update, reset, new = torch.tensor(weight).chunk(3)
    return torch.cat([reset, update, new])


def read_text_model(path: Path) -> tuple[TextNetwork, list[str]]:
    """The network and the vocabulary that `write_text_model` was given."""
    TextModel(path)  # which refuses any other file
    model = onnx.load(path)
    (about,) = (json.loads(entry.value) for entry in model.metadata_props if entry.key == "vap_edge")
    values = {
        tensor.name.removesuffix(".half"): onnx.numpy_helper.to_array(tensor).astype(np.float32)
        for tensor in model.graph.initializer
    }
    inputs = {node.op_type: node.input for node in model.graph.node}
    from_input, from_hidden, biases = (values[name][0] for name in inputs["GRU"][1:4])
    memory = zip(
        ("weight_ih", "weight_hh", "bias_ih", "bias_hh"),
        (from_input, from_hidden, *np.split(biases, 2)),
        strict=True,
    )
    network = TextNetwork(len(values["embedding.weight"]), from_input.shape[1], from_hidden.shape[1])
    network.load_state_dict(
        {f"memory.{name}_l0": _gates_for_torch(weight) for name, weight in memory}
        | {name: torch.tensor(values[name]) for name in ("embedding.weight", "head.bias")}
        | {"head.weight": torch.tensor(values[inputs["MatMul"][1]].T)}
    )
    return network.eval(), about["vocabulary"].split()


def write_text_model(network: TextNetwork, vocabulary: list[str], path: Path) -> Path:
    """The network's weights are rounded to 16 bits, in place."""
    traced = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about batch sizes, of which there is only one
        torch.onnx.export(
            network.half().float().eval(),
            (torch.zeros(2, dtype=torch.long),),
            traced,  # type: ignore[arg-type]
            input_names=["tokens"],
            output_names=["log_odds"],
            dynamic_axes={"tokens": {0: "length"}},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    store_compactly(model)
    about = {"format_version": FORMAT_VERSION, "licence": _LICENCE, "vocabulary": " ".join(vocabulary)}
    onnx.helper.set_model_props(model, {"vap_edge": json.dumps(about)})
    onnx.save(model, path)
    return path
