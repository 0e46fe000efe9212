"""Rounds a layer's weights to 8 bits so as to change its outputs on real audio as little as possible."""

import torch
from torch import Tensor

_DAMPING = 0.05  # calibration is short, so its correlations are only partly trusted
_BLOCK = 128

# Without VNNI, x86 adds each pair of neighbouring uint8 x int8 products in 16 bits, and saturates. No input
# can overflow a pair of weights whose sum is within this, which costs half a bit rather than the usual whole
# one. TensorRT's graphs need it too: ONNX Runtime checks them, and turns their Q/DQ into the same kernel.
PAIR_LIMIT = 128


def round_weights(weight: Tensor, correlation: Tensor) -> tuple[Tensor, Tensor]:
    """[outputs, inputs] -> int8 weights and a scale for each output.

    Inputs are rounded in order, and each one's error is made up for by those still to come, as far as
    `correlation` (the inputs' second moments) says that they can stand in for it. This is GPTQ's rule.
    """
    inputs = weight.shape[1]
    pairs = weight[:, : inputs // 2 * 2].unflatten(1, (-1, 2)).sum(-1)
    scale = torch.maximum(weight.abs().amax(1) / 127, pairs.abs().amax(1) / PAIR_LIMIT).clamp_min(1e-12)
    remaining = (weight / scale[:, None]).T.contiguous()

    damped = correlation + (_DAMPING * correlation.diagonal().mean() + 1e-12) * torch.eye(inputs)
    spread = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(damped)), upper=True)
    spread = spread / spread.diagonal()[:, None]

    rounded = torch.zeros_like(remaining)
    for start in range(0, inputs, _BLOCK):
        end = min(start + _BLOCK, inputs)
        for index in range(start, end):
            value = remaining[index].round().clamp(-127, 127)
            if index % 2:
                partner = rounded[index - 1]
                value = value.clamp(-PAIR_LIMIT - partner.clamp_max(0), PAIR_LIMIT - partner.clamp_min(0))
            rounded[index] = value
            remaining[index + 1 : end] -= torch.outer(
                spread[index, index + 1 : end], remaining[index] - value
            )
        remaining[end:] -= spread[start:end, end:].T @ (remaining[start:end] - rounded[start:end])
    return rounded.T.to(torch.int8), scale
