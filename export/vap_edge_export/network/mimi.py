"""Kyutai's Mimi encoder as a stream, up to its transformer's output, with our heads on top."""

import math

import torch
from torch import Tensor, nn

from vap_edge_export.network.attention import FeedForward, WindowClock, WindowedAttention, split_heads
from vap_edge_export.network.convolution import CausalConv, Taps
from vap_edge_export.network.lite import LOGITS
from vap_edge_export.network.model import Encoder
from vap_edge_export.network.state import Chain, Slot, State, size

WIDTH = 512
HEADS = 8
LAYERS = 8
STRIDES = (4, 5, 6, 8)
_CONTEXT_FRAMES = 250
_POOLED_FRAMES = 12


class Upsample(nn.Module):
    """16 to 24 kHz, 1 ms late. Mimi then hears the same band from every microphone as it did in training."""

    _BLOCK = 32
    phases: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.taps = Taps(2 * self._BLOCK, self._BLOCK)
        reach = self._BLOCK // 2
        distance = torch.arange(2 * self._BLOCK)[:, None] - reach - torch.arange(self._BLOCK * 3 // 2) * 2 / 3
        window = torch.cos(math.pi / 2 * (distance / reach).clamp(-1, 1)) ** 2
        self.register_buffer("phases", 0.94 * torch.sinc(0.94 * distance) * window, persistent=False)

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.taps(x, state)
        return (x @ self.phases).reshape(size(x, 0), -1, 1), state


class Elu(nn.Module):
    spelt_out = False
    """ONNX Runtime's own operator takes three times as long as these four."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.maximum(x, x.clamp(-30, 0).exp() - 1) if self.spelt_out else nn.functional.elu(x)


class Stage(nn.Module):
    """A residual unit, then a strided convolution that doubles the width."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.narrow = CausalConv(width, width // 2, 3)
        self.widen = CausalConv(width // 2, width, 1)
        self.down = CausalConv(width, 2 * width, 2 * stride, stride)
        self.elu = Elu()

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        y, state = self.narrow(self.elu(x), state)
        y, state = self.widen(self.elu(y), state)
        return self.down(self.elu(x + y), state)


class Rotation(Slot):
    """The cosines and sines of rotary positions. Angles wrap, so they stay precise in a long stream."""

    speeds: Tensor

    def __init__(self) -> None:
        super().__init__()
        speeds = 10_000 ** -torch.arange(0, 1, 2 * HEADS / WIDTH)
        # Negating the first half's angles gives its sines the sign that the rotation needs.
        self.register_buffer("speeds", torch.cat([-speeds, speeds]), persistent=False)

    def forward(self, x: Tensor, state: State) -> tuple[tuple[Tensor, Tensor], State]:
        steps = torch.arange(1, state.frames(x) + 1, device=x.device)[:, None]
        angles = state.read(self, lambda: torch.zeros_like(self.speeds[None])) + steps * self.speeds
        last = angles[-1:]
        return (angles.cos(), angles.sin()), state.write(self, last - math.tau * (last / math.tau).round())


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.attention = WindowedAttention(WIDTH, _CONTEXT_FRAMES)
        self.feed_forward = FeedForward(WIDTH, 4 * WIDTH)

    def forward(
        self, x: Tensor, turn: tuple[Tensor, Tensor], mask: Tensor, state: State
    ) -> tuple[Tensor, State]:
        *turned, value = split_heads(self.project(self.norm(x)), 3, HEADS)
        half = WIDTH // HEADS // 2
        query, key = (part * turn[0] + torch.cat(part.split(half, -1)[::-1], -1) * turn[1] for part in turned)
        y, state = self.attention(query, key, value, mask, state)
        return self.feed_forward(x + y), state


class Mimi(nn.Module):
    """[batch, samples at 24 kHz, 1] -> [batch, frames at 25 Hz, 512]."""

    def __init__(self, layers: int = LAYERS) -> None:
        super().__init__()
        self.convolutions = Chain([CausalConv(1, 64, 7)])
        self.convolutions.extend(Stage(64 << index, stride) for index, stride in enumerate(STRIDES))
        self.last = CausalConv(64 << len(STRIDES), WIDTH, 3)
        self.clock = WindowClock(_CONTEXT_FRAMES)
        self.rotation = Rotation()
        self.layers = nn.ModuleList(Layer() for _ in range(layers))

    def forward(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.convolutions(audio, state)
        x, state = self.last(nn.functional.elu(x), state)
        sight, state = self.clock(x, state)
        turn, state = self.rotation(x, state)
        for layer in self.layers:
            x, state = layer(x, turn, sight.mask, state)
        return x, state


class MimiHead(nn.Module):
    """`LOGITS`, linear in the present frame and in the mean of the last half second."""

    def __init__(self) -> None:
        super().__init__()
        self.taps = Taps(_POOLED_FRAMES)
        self.linear = nn.Linear(2 * WIDTH, LOGITS)

    def pool(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        x = nn.functional.layer_norm(x, (WIDTH,))
        recent, state = self.taps(x, state)
        return torch.cat([x, recent.reshape(size(x, 0), -1, _POOLED_FRAMES, WIDTH).mean(2)], -1), state

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        x, state = self.pool(x, state)
        return self.linear(x), state


class MimiEncoder(Encoder):
    """Gives the same logits as `LiteEncoder`, for the user alone."""

    channels = (0,)
    max_blocks = 6  # with more, a step could outlast a hop on a processor without VNNI

    def __init__(self, mimi: Mimi) -> None:
        super().__init__()
        self.upsample = Upsample()
        self.mimi = mimi.requires_grad_(False)
        self.head = MimiHead()

    def specialise(self) -> None:
        for module in self.modules():
            if isinstance(module, Elu):
                module.spelt_out = True

    def frames(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        return self.mimi(*self.upsample(audio[..., None], state))

    def forward(self, audio: Tensor, state: State) -> tuple[Tensor, State]:
        return self.head(*self.frames(audio, state))
