"""What a stream remembers, and the two ways in which layers remember it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn


class Slot(nn.Module):
    """The place of one state tensor. Being a module gives it a stable name."""

    def __init__(self, in_place: bool = False) -> None:
        """`in_place` promises that the next value is made from the results of all that read this one."""
        super().__init__()
        self.in_place = in_place


@dataclass(frozen=True)
class State:
    tensors: dict[Slot, Tensor] = field(default_factory=dict)
    rings: bool = False
    """Whether the caller keeps each `Window` as a ring, one frame a step. A window's entry in the returned
    state is then only the new row."""
    defaults: dict[Slot, Tensor] = field(default_factory=dict)
    """The starting value of each slot that was read before it had one."""
    any_length: bool = False
    """Whether the graph that is being traced must take any number of frames."""

    def frames(self, x: Tensor) -> int:
        return x.shape[1] if self.any_length else size(x, 1)

    def read(self, slot: Slot, default: Callable[[], Tensor]) -> Tensor:
        if slot in self.tensors:
            return self.tensors[slot]
        return self.defaults.setdefault(slot, default())

    def write(self, slot: Slot, value: Tensor) -> "State":
        return replace(self, tensors=self.tensors | {slot: value})


def initial_state(layer: Callable[..., tuple[object, State]], *silence: object) -> State:
    """The state in which `layer` starts a stream, found by showing it one hop of silence."""
    _, state = layer(*silence, State())
    return State(state.defaults)


class History(Slot):
    """Puts the previous `frames` frames in front of its input.

    Before the stream come zeros, or with `steady`, what an endless silence would have left.
    """

    def __init__(self, frames: int, steady: bool = False) -> None:
        super().__init__(in_place=True)
        self.frames = frames
        self.steady = steady

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        if not self.frames:
            return x, state
        past = state.read(self, lambda: x[:, :1].repeat_interleave(self.frames, 1) * self.steady)
        joined = torch.cat([past, x], 1)
        return joined, state.write(self, joined[:, -self.frames :])


class Window(Slot):
    """Returns the previous `frames` rows (the last axis but one) apart from the new ones, and keeps those."""

    def __init__(self, frames: int, fill: float = 0.0) -> None:
        super().__init__()
        self.frames = frames
        self.fill = fill

    def forward(self, rows: Tensor, state: State) -> tuple[Tensor, State]:
        past = state.read(
            self, lambda: rows.new_full((*rows.shape[:-2], self.frames, rows.shape[-1]), self.fill)
        )
        kept = rows if state.rings else torch.cat([past, rows], -2)[..., -self.frames :, :]
        return past, state.write(self, kept)


class Chain(nn.ModuleList):
    """Temporal layers, one after another."""

    def forward(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        for layer in self:
            x, state = layer(x, state)
        return x, state


def size(x: Tensor, axis: int) -> int:
    """A plain integer even while tracing, which keeps shape arithmetic out of the graph."""
    return int(x.shape[axis])
