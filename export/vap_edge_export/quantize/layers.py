"""Stand-ins for `nn.Linear` that compute as a lower precision does, and export as its ONNX operators."""

from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor, nn

from vap_edge_export.quantize.calibration import InputStatistics
from vap_edge_export.quantize.rounding import round_weights


class _DynamicProduct(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        low, high = x.min().clamp_max(0), x.max().clamp_min(0)
        step = ((high - low) / 255).clamp_min(1e-20)
        return ((x / step).round() * step) @ weight.float() * scale

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, scale: Any) -> Any:
        # ONNX Runtime fuses this pattern, and the bias after it, into one kernel.
        levels, step, zero = graph.op("DynamicQuantizeLinear", x, outputs=3)
        product = graph.op("Cast", graph.op("MatMulInteger", levels, weight, zero), to_i=TensorProto.FLOAT)
        return graph.op("Mul", product, graph.op("Mul", step, scale))


class _StaticProduct(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: Tensor, weight: Tensor, scale: Tensor, step: Tensor) -> Tensor:
        return ((x / step).round().clamp(-128, 127) * step) @ (weight.float() * scale)

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, scale: Any, step: Any) -> Any:
        zero = graph.op("Constant", value_t=torch.tensor(0, dtype=torch.int8))
        zeros = graph.op("Constant", value_t=torch.zeros(scale.type().sizes(), dtype=torch.int8))
        x = graph.op("DequantizeLinear", graph.op("QuantizeLinear", x, step, zero), step, zero)
        return graph.op("MatMul", x, graph.op("DequantizeLinear", weight, scale, zeros, axis_i=1))


class _HalfProduct(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: Tensor, weight: Tensor) -> Tensor:
        return (x.half().float() @ weight.float()).half().float()

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any) -> Any:
        product = graph.op("MatMul", graph.op("Cast", x, to_i=TensorProto.FLOAT16), weight)
        return graph.op("Cast", product, to_i=TensorProto.FLOAT)


class ReducedLinear(nn.Module):
    """With a `centre`, that is taken from the input before the product, and its share is added to the bias.

    Eight bits then go on what varies, and not on what is always there.
    """

    def __init__(
        self,
        product: type[torch.autograd.Function],
        linear: nn.Linear,
        centre: Tensor | None,
        **operands: Tensor,
    ) -> None:
        super().__init__()
        self.product = product
        self.centre = centre
        self.bias = linear.bias if centre is None else linear(centre).detach()
        for name, operand in operands.items():
            self.register_buffer(name, operand.contiguous())

    def forward(self, x: Tensor) -> Tensor:
        y = self.product.apply(x if self.centre is None else x - self.centre, *self.buffers())
        return y if self.bias is None else y + self.bias


def half(linear: nn.Linear) -> ReducedLinear:
    return ReducedLinear(_HalfProduct, linear, None, weight=linear.weight.detach().T.half())


def dynamic_int8(linear: nn.Linear, seen: InputStatistics) -> ReducedLinear:
    """For the CPU. The input's range is found at each step, so loud audio never clips."""
    # After a ReLU the range starts at zero whatever the audio, and centring would only widen it.
    centre = seen.mean if seen.low.min() < 0 else None
    weight, scale = round_weights(linear.weight.detach(), seen.correlation(centre is not None))
    return ReducedLinear(_DynamicProduct, linear, centre, weight=weight.T, scale=scale)


def static_int8(linear: nn.Linear, seen: InputStatistics) -> ReducedLinear:
    """For TensorRT: explicit, symmetric Q/DQ, with the input's range fixed by calibration."""
    weight, scale = round_weights(linear.weight.detach(), seen.correlation(centred=False))
    step = torch.maximum(seen.high, -seen.low).max().clamp_min(1e-6) / 127
    return ReducedLinear(_StaticProduct, linear, None, weight=weight.T, scale=scale, step=step)
