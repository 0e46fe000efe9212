import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest

from vap_edge_export.tensorrt.operators import check_graph, vector_products
from vap_edge_export.tensorrt.padding import pad_vector_products

WEIGHTS = """float[2, 2] w = {1, -2, 3, 4}, float[2, 1] column = {5, -6}, float[1, 2] row = {7, 8},
    float[1] bias = {9}, int8[2, 1] levels = {10, -11}, float[1] scale = {0.5}, int8[1] zeros = {0},
    float s = {0.1}, int8 z = {0}"""
CASES = {
    "one after another": "a = MatMul(x, w) b = MatMul(a, w) y = MatMul(b, column)",
    "two activations": "t = Transpose(x) y = MatMul(x, t)",
    "transposed weights": "y = Gemm<transB = 1>(x, row, bias)",
    "a shared cast": """h = Cast<to = 10>(x) c = Cast<to = 10>(column) p = MatMul(h, c) a = Cast<to = 1>(p)
        q = MatMul(h, c) b = Cast<to = 1>(q) y = Add(a, b)""",
    "int8": """q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)
        c = DequantizeLinear<axis = 1>(levels, scale, zeros) y = MatMul(d, c)""",
}


def result(model):
    options = ort.SessionOptions()
    options.log_severity_level = 3  # each case leaves some weights unused
    session = ort.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {"x": np.array([[1.5, -2]], np.float32)})[0]


@pytest.mark.parametrize("case", CASES)
def test_padding_leaves_no_vector_product_and_changes_no_result(case):
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[1, 2] x) => (float[1, 1] y)'
    model = onnx.parser.parse_model(f"{header} <{WEIGHTS}> {{ {CASES[case]} }}")
    assert vector_products(model)
    expected = result(model)

    pad_vector_products(model)
    assert not vector_products(model)
    check_graph(model)
    onnx.checker.check_model(model, full_check=True)
    np.testing.assert_allclose(result(model), expected, rtol=1e-6, strict=True)
    # TensorRT computes in 8 bits only where the product reads them directly.
    makers = {node.output[0]: node.op_type for node in model.graph.node}
    if case == "int8":
        (product,) = (node for node in model.graph.node if node.op_type == "MatMul")
        assert [makers[name] for name in product.input] == ["DequantizeLinear"] * 2
