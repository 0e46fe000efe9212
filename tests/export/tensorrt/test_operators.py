import onnx
import onnx.parser
import pytest

from vap_edge.errors import BundleError
from vap_edge_export.tensorrt.operators import check_graph, inline_shared_weights

WEIGHTS = """float s = {0.1}, float none = {0}, float[2] each = {0.1, 0.2}, int8 z = {0}, int8 off = {3},
    uint8 u = {0}, int8[2] zs = {0, 0}, int8[2, 2] w = {1, 2, 3, 4}"""


def model(body, opset=17):
    header = f'<ir_version: 8, opset_import: ["" : {opset}]> g (float[2, 2] x) => (float[2, 2] y)'
    return onnx.parser.parse_model(f"{header} <{WEIGHTS}> {{ {body} }}")


def through_int8(operands):
    return f"q = QuantizeLinear(x, {operands}) y = DequantizeLinear(q, {operands})"


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (model("y = Relu(x)", opset=20), "opset 17"),
        (model("y, a, b = DynamicQuantizeLinear(x)"), "DynamicQuantizeLinear is not among"),
        (model("y = LSTM(x, x, x)"), "LSTM is not among"),
        (model("h = Cast<to = 10>(x) p = Softmax(h) y = Cast<to = 1>(p)"), "Softmax.*fp16"),
        (model(through_int8("s, off")), "not symmetric"),
        (model(through_int8("s, u")), "not symmetric"),
        (model(through_int8("s")), "lacks"),
        (model(through_int8("none, z")), "not positive"),
        (model(through_int8("each, zs")), "each channel"),
        (model("v = ReduceMean<axes = [0]>(x) p = MatMul(v, x) y = Add(p, x)"), "matrix-vector"),
        (model("v = ReduceMean<axes = [1]>(x) p = MatMul(x, v) y = Add(p, x)"), "matrix-vector"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_tensorrt_would_refuse_or_miscompute_is_refused(graph, words):
    with pytest.raises(BundleError, match=words):
        check_graph(graph)


def test_shared_weights_become_constants_of_their_own():
    graph = model("same = Identity(each) v = DequantizeLinear(w, same, zs) y = MatMul(x, v)")
    with pytest.raises(BundleError, match="lacks a constant"):
        check_graph(graph)
    inline_shared_weights(graph)
    check_graph(graph)
    onnx.checker.check_model(graph)
    assert onnx.numpy_helper.to_array(graph.graph.initializer[-1]).tolist() == pytest.approx([0.1, 0.2])
