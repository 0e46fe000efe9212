"""What a graph may hold if TensorRT 10.3, the oldest that we support, is to build and run it rightly."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from vap_edge.errors import BundleError

OPSET = 17
# Later releases take more, so a build on one of those proves nothing about 10.3. No operator here has a loop,
# a branch or a shape that depends on data, any of which can prevent CUDA graph capture.
ALLOWED = frozenset(
    {
        *("Cast", "Constant", "Identity"),
        *("Concat", "Gather", "Reshape", "Slice", "Split", "Transpose", "Unsqueeze"),
        *("Abs", "Add", "Clip", "Div", "Max", "Min", "Mul", "Neg", "Pow", "Round", "Sign", "Sqrt", "Sub"),
        *("Cos", "Elu", "Erf", "Exp", "Log", "Relu", "Sigmoid", "Sin", "Tanh"),
        *("Conv", "Gemm", "LayerNormalization", "MatMul", "ReduceL2", "ReduceMean", "Softmax"),
        *("DequantizeLinear", "QuantizeLinear"),
    }
)
# Sums of squares and of exponentials overflow in 16 bits, and state would gather its rounding errors.
_SAFE_IN_HALF = {"Cast", "MatMul"}


def inline_shared_weights(model: onnx.ModelProto) -> None:
    """Torch writes an `Identity` for each repeat of a weight, where TensorRT may need a plain constant."""
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "Identity" and node.input[0] in weights]:
        graph.initializer.append(weights[node.input[0]])
        graph.initializer[-1].name = node.output[0]
        graph.node.remove(node)


def constants_of(graph: onnx.GraphProto) -> dict[str, TensorProto]:
    nodes = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    return {tensor.name: tensor for tensor in graph.initializer} | nodes


def vector_products(model: onnx.ModelProto) -> dict[str, list[int]]:
    """The results of matrix products that have one row (axis -2) or one column (axis -1), with those axes."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {
        value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in (*graph.value_info, *graph.output)
    }
    thin = {}
    for name in (node.output[0] for node in graph.node if node.op_type in ("Gemm", "MatMul")):
        shape = shapes.get(name, [])
        if len(shape) < 2 or 0 in shape[-2:]:  # 0 is a length that is not known
            raise BundleError(f"the product '{name}' is not a matrix of a fixed shape: use --target cpu")
        if axes := [axis for axis in (-2, -1) if shape[axis] == 1]:
            thin[name] = axes
    return thin


def _quantization_faults(node: onnx.NodeProto, constants: dict[str, TensorProto]) -> Iterator[str]:
    data, *operands = node.input
    if len(operands) != 2 or not all(name in constants for name in operands):
        yield "lacks a constant scale and zero point"
        return
    scale, zero = (numpy_helper.to_array(constants[name]) for name in operands)
    if zero.dtype != np.int8 or zero.any():  # TensorRT takes uint8 for int8, with only a warning
        yield "is not symmetric int8"
    if not (np.isfinite(scale) & (scale > 0)).all():
        yield "has a scale that is not positive"
    if scale.size > 1 and data not in constants:
        yield "has a scale for each channel of an activation"


def _faults(model: onnx.ModelProto) -> Iterator[str]:
    if [(opset.domain, opset.version) for opset in model.opset_import] != [("", OPSET)]:
        yield f"it is not plain opset {OPSET}"
    graph = onnx.shape_inference.infer_shapes(model).graph
    constants = constants_of(graph)
    halves = {name for name, tensor in constants.items() if tensor.data_type == TensorProto.FLOAT16}
    halves |= {
        value.name
        for value in (*graph.input, *graph.value_info)
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16
    }
    for node in graph.node:
        if node.op_type not in ALLOWED:
            yield f"{node.op_type} is not among the allowed operators"
        elif node.op_type not in _SAFE_IN_HALF and halves.intersection(node.input):
            yield f"{node.op_type} '{node.name}' would compute in fp16"
        elif node.op_type.endswith("uantizeLinear"):
            yield from (
                f"{node.op_type} '{node.name}' {fault}" for fault in _quantization_faults(node, constants)
            )
    yield from (f"'{name}' is a matrix-vector product" for name in vector_products(model))


def check_graph(model: onnx.ModelProto) -> None:
    if faults := list(dict.fromkeys(_faults(model))):
        raise BundleError(f"the graph is unfit for TensorRT 10.3 ({'; '.join(faults[:5])}): use --target cpu")
