"""Causal convolutions, written as matrix products."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from vap_edge_export.network.state import Chain, History, Slot, State, initial_state, size


class Taps(nn.Module):
    """[batch, frames, width] -> [batch, frames / stride, kernel * width]: what each output frame sees.

    The input is cut into blocks of `stride` frames, so `kernel` is a multiple of it. The newest tap is last.
    """

    def __init__(self, kernel: int, stride: int = 1, dilation: int = 1, steady: bool = False) -> None:
        super().__init__()
        self.stride = stride
        self.offsets = range(0, kernel // stride * dilation, dilation)
        self.history = History(self.offsets[-1], steady)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        if self.stride > 1:
            x = x.reshape(size(x, 0), -1, self.stride * size(x, 2))
        frames = size(x, 1)
        blocks, state = self.history(x, state)
        if len(self.offsets) == 1:
            return blocks, state
        if frames == 1:  # the same with fewer operators
            return blocks[:, :: self.offsets.step].reshape(size(x, 0), 1, -1), state
        last = self.offsets[-1]
        return torch.cat([blocks[:, offset : offset - last or None] for offset in self.offsets], -1), state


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


class TwoTapConv(nn.Module):
    """A convolution whose kernel is twice its stride. It copies far less than `CausalConv` would.

    Each block of `stride` frames gives one part of its own output frame and one part of the next.
    """

    def __init__(self, width: int, stride: int, steady: bool) -> None:
        super().__init__()
        self.width, self.stride = width, stride
        self.linear = nn.Linear(stride * width, 2 * width)
        self.carried = History(1, steady)

    @staticmethod
    def tensors(weight: Tensor, bias: Tensor) -> dict[str, Tensor]:
        """Its state dict, from a `Conv1d`'s weight and bias."""
        return {
            "linear.weight": torch.cat(conv_matrix(weight).chunk(2, 1)),
            "linear.bias": torch.cat([0 * bias, bias]),
        }

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        for_next, own = self.linear(x.reshape(size(x, 0), -1, self.stride * self.width)).split(self.width, -1)
        carried, state = self.carried(for_next, state)
        return own + carried[:, :-1], state


class KaratsubaConv(nn.Module):
    """A `TwoTapConv` with three products for every two frames instead of four. Only the rounding differs."""

    def __init__(self, conv: TwoTapConv) -> None:
        super().__init__()
        self.width, self.stride, self.carried = conv.width, conv.stride, conv.carried
        older, newer = conv.linear.weight.detach().chunk(2)
        self.older, self.newer, self.both = (
            nn.Parameter(w.T.contiguous()) for w in (older, newer, older + newer)
        )
        self.bias = nn.Parameter(conv.linear.bias.detach()[conv.width :].repeat(2))

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        block = self.stride * self.width
        first, second = x.reshape(size(x, 0), -1, 2 * block).split(block, -1)
        own, for_next = first @ self.newer, second @ self.older
        between = (first + second) @ self.both - own - for_next
        carried, state = self.carried(for_next, state)
        y = torch.cat([own + carried[:, :-1], between], -1) + self.bias
        return y.reshape(size(x, 0), -1, self.width), state


class ResidualConv(nn.Module):
    """The block of our own models: three dilated taps and a small feed-forward layer."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.conv = CausalConv(width, width, 3, dilation=dilation, steady=True)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        y, state = self.conv(self.norm(x), state)
        return self.mixed(x, y), state

    def mixed(self, x: Tensor, convolved: Tensor) -> Tensor:
        return x + self.out(nn.functional.gelu(convolved))


class ResidualStep(nn.Module):
    """A run of `ResidualConv` for one frame of one stream, with a single state tensor for them all.

    A stream's cost is mostly in the number of its operators and tensors, and this has far fewer of both.
    """

    def __init__(self, layers: Sequence[ResidualConv]) -> None:
        super().__init__()
        self.layers, self.history = Chain(layers), Slot(in_place=True)
        self._layers = list(layers)  # the same, with their type
        # Each layer's rows lie together, oldest first. The new rows are put after those of all the layers.
        dilations = [layer.conv.taps.offsets.step for layer in layers]
        starts = [0, *accumulate(2 * dilation for dilation in dilations)]
        self._tapped: list[int] = []
        self._kept: list[int] = []
        for index, (start, end) in enumerate(pairwise(starts)):
            self._tapped += [start, (start + end) // 2]
            self._kept += [*range(start + 1, end), starts[-1] + index]

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        width = size(x, 2)
        past = state.read(
            self.history, lambda: torch.cat([*initial_state(self.layers, x).tensors.values()], 1)[0]
        )
        older = past[torch.tensor(self._tapped)].reshape(1, -1).split(2 * width, 1)
        x, rows = x.reshape(1, width), []
        for layer, taps in zip(self._layers, older, strict=True):
            rows.append(layer.norm(x))
            x = layer.mixed(x, layer.conv.linear(torch.cat([taps, rows[-1]], 1)))
        kept = torch.cat([past, *rows])[torch.tensor(self._kept)]
        return x.reshape(1, 1, width), state.write(self.history, kept)


def in_one_step(body: Chain) -> Chain:
    """The same for one frame at a time. `body` ends with its residual layers."""
    residual = [layer for layer in body if isinstance(layer, ResidualConv)]
    return Chain([*list(body)[: -len(residual)], ResidualStep(residual)])
