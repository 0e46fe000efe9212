"""Causal convolutions, written as matrix products."""

import numpy as np
import torch
from torch import Tensor, nn

from vap_edge_export.network.state import History, State, size


class Taps(nn.Module):
    """[batch, frames, width] -> [batch, frames / stride, kernel * width]: what each output frame sees.

    The input is cut into blocks of `stride` frames, so `kernel` is a multiple of it. The newest tap is last.
    """

    def __init__(self, kernel: int, stride: int = 1, dilation: int = 1, steady: bool = False) -> None:
        super().__init__()
        self.stride = stride
        self.offsets = range(0, kernel // stride * dilation, dilation)
        self.history = History(self.offsets[-1], steady)

    def blocks(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        return self.history(x.reshape(size(x, 0), -1, self.stride * size(x, 2)), state)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        frames = size(x, 1) // self.stride
        blocks, state = self.blocks(x, state)
        if len(self.offsets) == 1:
            return blocks, state
        return torch.cat([blocks[:, offset : offset + frames] for offset in self.offsets], -1), state


class CausalConv(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1, steady: bool = False
    ) -> None:
        super().__init__()
        self.taps = Taps(kernel, stride, dilation, steady)
        self.linear = nn.Linear(kernel * inputs, outputs)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.taps(x, state)
        return self.linear(x), state


def conv_matrix(weight: Tensor) -> Tensor:
    """A `Conv1d` weight, [outputs, inputs, kernel], as the weight of `CausalConv.linear`."""
    return weight.transpose(1, 2).flatten(1)


class FastTwoTap(nn.Module):
    """A two-tap `CausalConv` with five products for every four outputs instead of eight (Toom-Cook).

    The result is the same up to rounding. It takes a multiple of four output frames at a time.
    """

    TILE = 4
    _POINTS = (0.0, 1.0, -1.0, 2.0)  # and infinity

    mix: Tensor
    unmix: Tensor

    def __init__(self, conv: CausalConv, frames: int) -> None:
        super().__init__()
        self.taps, self.bias, self.frames = conv.taps, conv.linear.bias, frames

        def powers(count: int) -> Tensor:
            return torch.tensor(
                np.vstack([np.vander(self._POINTS, count, increasing=True), np.eye(count)[-1]])
            )

        taps = torch.stack(conv.linear.weight.detach().double().chunk(2, 1))
        self.products = nn.ModuleList()
        for weight in torch.einsum("pt,toi->poi", powers(2), taps):
            product = nn.Linear(weight.shape[1], weight.shape[0], bias=False)
            product.weight.data = weight.float()
            self.products.append(product)
        tiles = torch.eye(frames // self.TILE, dtype=torch.float64)
        # [point, tile, input frame]: a tile reads its own four frames and the first of the next.
        reads = torch.eye(frames + 1, dtype=torch.float64).unfold(0, self.TILE + 1, self.TILE)
        mix = torch.einsum("kp,tfk->ptf", powers(self.TILE + 1).inverse(), reads)
        unmix = torch.einsum("pk,tu->tkpu", powers(self.TILE), tiles)
        self.register_buffer("mix", mix.flatten(0, 1).float())
        self.register_buffer("unmix", unmix.reshape(frames, -1).float())

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        blocks, state = self.taps.blocks(x, state)
        mixed = (self.mix @ blocks).split(self.frames // self.TILE, 1)
        products = [product(part) for product, part in zip(self.products, mixed, strict=True)]
        return self.unmix @ torch.cat(products, 1) + self.bias, state


class ResidualConv(nn.Module):
    """The block of our own models: three dilated taps and a small feed-forward layer."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.conv = CausalConv(width, width, 3, dilation=dilation, steady=True)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        y, state = self.conv(self.norm(x), state)
        return x + self.out(nn.functional.gelu(y)), state
