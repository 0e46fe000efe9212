"""Gives every matrix product at least two rows and two columns.

TensorRT 10 can miscompute a matrix-vector product that follows another, at any precision, and a stream's
graph is full of them. NVIDIA's remedy is padding: we repeat the vector, and keep the first of its results.
"""

import itertools

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from vap_edge_export.tensorrt.operators import constants_of, vector_products

# TensorRT chooses a product's precision by these, so they must stay next to it.
_CONVERSIONS = {"Cast", "QuantizeLinear", "DequantizeLinear"}
_ROWS = -2


class _Rewriter:
    """Collects a graph's new nodes, in order."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[NodeProto] = []
        self._graph = graph
        self._constants = constants_of(graph)
        self._makers = {name: node for node in graph.node for name in node.output}
        self._names = (f"padding.{number}" for number in itertools.count())

    def _constant(self, values: NDArray[np.generic]) -> str:
        self._graph.initializer.append(numpy_helper.from_array(values, next(self._names)))
        return self._graph.initializer[-1].name

    def repeated(self, name: str, axis: int) -> str:
        """The conversions that lead to `name` are made afresh, since another product may share them."""
        if name in self._constants:
            return self._constant(numpy_helper.to_array(self._constants[name]).repeat(2, axis))
        node = helper.make_node("Concat", [name, name], [next(self._names)], axis=axis)
        if (maker := self._makers.get(name)) and maker.op_type in _CONVERSIONS:
            data, *scales = maker.input
            if data in self._constants:  # a weight has a scale for each column
                scales = [self.repeated(scale, -1) for scale in scales]
            node = helper.make_node(maker.op_type, [self.repeated(data, axis), *scales], node.output)
            node.attribute.extend(maker.attribute)
        self.nodes.append(node)
        return node.output[0]

    def keep_first(self, node: NodeProto, axes: list[int]) -> None:
        result, node.output[0] = node.output[0], next(self._names)
        bounds = ([0] * len(axes), [1] * len(axes), axes)
        operands = [self._constant(np.array(values, np.int64)) for values in bounds]
        self.nodes.append(helper.make_node("Slice", [node.output[0], *operands], [result]))


def _operand(product: NodeProto, axis: int) -> tuple[int, int]:
    """Which input gives the result that axis, and the input's own axis for it."""
    index, flag = (0, "transA") if axis == _ROWS else (1, "transB")
    transposed = any(attribute.name == flag and attribute.i for attribute in product.attribute)
    return index, -3 - axis if transposed else axis


def _keep_what_is_used(graph: onnx.GraphProto, nodes: list[NodeProto]) -> None:
    used, kept = {value.name for value in graph.output}, []
    for node in reversed(nodes):
        if used.intersection(node.output):
            used.update(node.input)
            kept.append(node)
    weights = [tensor for tensor in graph.initializer if tensor.name in used]
    del graph.node[:], graph.initializer[:], graph.value_info[:]
    graph.node.extend(reversed(kept))
    graph.initializer.extend(weights)


def pad_vector_products(model: onnx.ModelProto) -> None:
    graph, thin = model.graph, vector_products(model)
    rewriter = _Rewriter(graph)
    cuts = {}
    for name, axes in thin.items():
        readers = [node for node in graph.node if name in node.input]
        # An fp16 product is cut once it is fp32 again.
        cuts[readers[0].output[0] if [node.op_type for node in readers] == ["Cast"] else name] = axes
    for original in graph.node:
        node, result = NodeProto(), original.output[0]
        node.CopyFrom(original)
        for axis in thin.get(result, ()):
            index, own_axis = _operand(node, axis)
            node.input[index] = rewriter.repeated(node.input[index], own_axis)
        rewriter.nodes.append(node)
        if result in cuts:
            rewriter.keep_first(node, cuts[result])
    _keep_what_is_used(graph, rewriter.nodes)
