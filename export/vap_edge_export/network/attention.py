"""Causal attention over a sliding window of keys and values."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from vap_edge_export.network.state import Slot, State, Window, size

_HIDDEN = -1e4  # enough to underflow the softmax, and finite in fp16


class Sight(NamedTuple):
    """How each new frame sees each key, the window's first and then the new ones: [frames, keys]."""

    distance: Tensor
    mask: Tensor


class WindowClock(nn.Module):
    """Tracks the age of every row in the windows of one transformer, and which rows have been filled."""

    def __init__(self, context_frames: int) -> None:
        super().__init__()
        self.past = context_frames - 1
        self.unfilled = Window(self.past, _HIDDEN)
        self.age = Slot()

    def forward(self, x: Tensor, state: State) -> tuple[Sight, State]:
        frames = state.frames(x)
        new = torch.arange(frames, dtype=torch.float32, device=x.device)
        age = state.read(self.age, lambda: torch.arange(self.past, 0, -1).to(new))
        # In a ring, the next row to be replaced is one further on; otherwise the rows move and the ages stay.
        state = state.write(self.age, age.roll(1, 0) if state.rings else age)
        zeros = torch.zeros(frames, 1, device=x.device)
        unfilled, state = self.unfilled(zeros, state)
        distance = torch.cat([age, -new]) + new[:, None]
        mask = torch.cat([unfilled, zeros]).reshape(1, -1)
        if frames > 1:
            mask = mask + _HIDDEN * ((distance < 0) | (distance > self.past))
        return Sight(distance, mask), state


class WindowedAttention(nn.Module):
    """Takes queries (already scaled), keys and values as [batch, heads, frames, width / heads]."""

    def __init__(self, width: int, context_frames: int) -> None:
        super().__init__()
        self.keys = Window(context_frames - 1)
        self.values = Window(context_frames - 1)
        self.out = nn.Linear(width, width, bias=False)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, state: State
    ) -> tuple[Tensor, State]:
        # The window and the new rows are used apart, since joining them would copy the window.
        past_keys, state = self.keys(key, state)
        past_values, state = self.values(value, state)
        scores = torch.cat([query @ past_keys.transpose(2, 3), query @ key.transpose(2, 3)], -1) + bias
        weights, past = scores.softmax(-1), self.keys.frames
        if size(key, 2) == 1:  # the same with fewer and cheaper operators
            on_past, on_new = weights.split([past, 1], -1)
            heard = on_past @ past_values + on_new * value
        else:
            heard = (weights[..., :past] @ past_values + weights[..., past:] @ value).transpose(1, 2)
        return self.out(heard.reshape(size(key, 0), -1, size(key, 1) * size(key, 3))), state


def split_heads(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """[batch, frames, parts * width] -> `parts` tensors of [batch, heads, frames, width / heads]."""
    batch, width = size(x, 0), size(x, 2) // parts // heads
    x = (
        x.reshape(batch, -1, 1, width)
        if size(x, 1) == 1
        else x.reshape(batch, -1, parts * heads, width).transpose(1, 2)
    )
    return x.split(heads, 1) if parts > 1 else (x,)


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))
