"""Writes the text model as the one file that the runtime reads."""

import io
import json
import warnings
from pathlib import Path

import onnx
import torch

from vap_edge.words.model import FORMAT_VERSION
from vap_edge_export.graphs import store_compactly
from vap_edge_export.network.text import TextNetwork
from vap_edge_export.tensorrt.operators import OPSET

# It learns from the Schema-Guided Dialogue corpus, which asks for this.
_LICENCE = "CC BY-SA 4.0: see vap-edge's NOTICE for the data that it learnt from"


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
