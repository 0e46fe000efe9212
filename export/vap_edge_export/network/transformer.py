"""The predictor of the published checkpoints: CPC's LSTM, then a transformer with one stream a speaker."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from vap_edge.model.bundle import Head
from vap_edge_export.network.attention import FeedForward, Sight, WindowClock, WindowedAttention, split_heads
from vap_edge_export.network.convolution import CausalConv
from vap_edge_export.network.cpc import Lstm
from vap_edge_export.network.model import Part, Tensors
from vap_edge_export.network.state import State

HEAD_SIZES: dict[Head, int] = {"stereo": 256, "mono": 16, "backchannel": 1}


@dataclass(frozen=True)
class TransformerShape:
    head: Head
    cpc_width: int
    width: int
    hidden: int
    heads: int
    channel_layers: int
    joint_layers: int
    context_frames: int
    kernel: int
    stride: int
    padded: bool


class SlopedAttention(nn.Module):
    """Scores fall with distance (ALiBi). With `cross`, keys and values come from the other speaker."""

    slopes: Tensor

    def __init__(self, shape: TransformerShape, cross: bool) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm = nn.LayerNorm(shape.width)
        self.own = nn.Linear(shape.width, shape.width * (1 if cross else 3), bias=False)
        self.other = nn.Linear(shape.width, shape.width * 2, bias=False) if cross else None
        self.attention = WindowedAttention(shape.width, shape.context_frames)
        self.register_buffer("slopes", torch.zeros(shape.heads, 1, 1))

    def forward(self, x: Tensor, layer_input: Tensor, sight: Sight, state: State) -> tuple[Tensor, State]:
        parts = split_heads(self.own(self.norm(x)), 3 if self.other is None else 1, self.heads)
        if self.other is not None:
            parts += split_heads(self.other(torch.cat(layer_input.split(1)[::-1])), 2, self.heads)
        y, state = self.attention(*parts, sight.mask - self.slopes * sight.distance, state)
        return x + y, state


class Layer(nn.Module):
    def __init__(self, shape: TransformerShape, cross: bool) -> None:
        super().__init__()
        self.attentions = nn.ModuleList(SlopedAttention(shape, other) for other in [False, True][: 1 + cross])
        self.feed_forward = FeedForward(shape.width, shape.hidden)

    def forward(self, x: Tensor, sight: Sight, state: State) -> tuple[Tensor, State]:
        y = x
        for attention in self.attentions:
            y, state = attention(y, x, sight, state)
        return self.feed_forward(y), state


class Combinator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.speakers = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(2))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        user, agent = (
            gelu(self.norm(linear(own))) for linear, own in zip(self.speakers, x.split(1), strict=True)
        )
        return user + agent


class TransformerPredictor(Part):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.shape = shape
        stereo = shape.head != "mono"
        self.lstm = Lstm(shape.cpc_width, skipped_frames=int(shape.padded))
        self.downsample = CausalConv(shape.cpc_width, shape.width, shape.kernel, shape.stride)
        self.downsample_norm = nn.LayerNorm(shape.width)
        self.clock = WindowClock(shape.context_frames)
        crossed = [False] * shape.channel_layers + [stereo] * shape.joint_layers
        self.layers = nn.ModuleList(Layer(shape, cross) for cross in crossed)
        self.combinator = Combinator(shape.width) if stereo else nn.Identity()
        self.vad = nn.Linear(shape.width, 1)
        self.head = nn.Linear(shape.width, HEAD_SIZES[shape.head])

    def forward(self, features: Tensors, state: State) -> tuple[Tensors, State]:
        x, state = self.downsample(*self.lstm(features["cpc"], state))
        x = gelu(self.downsample_norm(x))
        sight, state = self.clock(x, state)
        for layer in self.layers:
            x, state = layer(x, sight, state)
        return {"logits": self.head(self.combinator(x))[0], "vad": self.vad(x)[..., 0].T.sigmoid()}, state
