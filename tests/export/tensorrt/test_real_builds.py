"""Our graphs and builder code, through TensorRT-RTX, which really parses and builds with no GPU."""

import copy

import onnx
import onnx.parser
import pytest
import torch

from tests.support.checkpoints import load_case
from vap_edge.errors import BackendError
from vap_edge.model.backends.tensorrt.library import library
from vap_edge_export.graphs import GraphWriter
from vap_edge_export.network.lite import LiteEncoder
from vap_edge_export.network.mimi import Mimi, MimiEncoder
from vap_edge_export.network.timing import TimingPredictor
from vap_edge_export.own_models import assemble, load_own_model
from vap_edge_export.quantize import layers
from vap_edge_export.quantize.calibration import InputStatistics
from vap_edge_export.tensorrt.builder import build_engine

trt = pytest.importorskip("tensorrt_rtx", reason="TensorRT-RTX is for x86-64 only")

pytestmark = pytest.mark.filterwarnings("ignore:.*Timing cache operations are no-ops in TensorRT-RTX")

FAMILIES = [
    *("lite", "mimi", "ekstedt_stereo_50hz"),
    *("maai_vap_10hz_20000msec", "maai_vap_mono_10hz_20000msec", "maai_bc_10hz_20000msec"),
]


@pytest.fixture(scope="module", params=FAMILIES)
def network(request, tmp_path_factory):
    if request.param == "mimi":
        torch.manual_seed(0)
        return assemble(LiteEncoder(), TimingPredictor(), MimiEncoder(Mimi(layers=1)))
    if request.param == "lite":
        return load_own_model("lite").network
    return load_case(request.param, tmp_path_factory.mktemp("checkpoint")).network


def nearest(weight, *_, **__):
    """Careful rounding takes most of an export's time, and changes only values."""
    scale = weight.abs().amax(1).clamp_min(1e-9) / 127
    return (weight / scale[:, None]).round().to(torch.int8), scale


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_each_family_builds_with_every_linear_layer_at_each_precision(
    network, precision, tmp_path, monkeypatch
):
    monkeypatch.setattr(layers, "round_weights", nearest)
    network, seen = copy.deepcopy(network), InputStatistics(1)
    seen.add(torch.tensor([[-4.0], [4.0]]))
    for name, module in list(network.named_modules()):
        if isinstance(module, torch.nn.Linear) and precision != "fp32":
            network.set_submodule(
                name, layers.half(module) if precision == "fp16" else layers.static_int8(module, seen)
            )
    _, graph = GraphWriter(network, tmp_path, "tensorrt").write()
    weights = onnx.load(tmp_path / graph.file).graph.initializer
    written = {
        "fp32": onnx.TensorProto.FLOAT,
        "fp16": onnx.TensorProto.FLOAT16,
        "int8": onnx.TensorProto.INT8,
    }
    reduced_bytes = sum(len(tensor.raw_data) for tensor in weights if tensor.data_type == written[precision])
    plan_bytes = len(build_engine(library(trt), (tmp_path / graph.file).read_bytes()).plan)
    assert plan_bytes > reduced_bytes / 2 > 50_000


def graph_of(body):
    text = f'<ir_version: 8, opset_import: ["" : 17]> g (float[2, 2] x) => (float[2, 2] y) {{ {body} }}'
    return onnx.parser.parse_model(text).SerializeToString()


def test_the_parser_s_reason_reaches_the_user():
    with pytest.raises(BackendError, match=r"could not read the graph \(.*[Pp]lugin.*\): export"):
        build_engine(library(trt), graph_of("y = Unheard(x)"))
