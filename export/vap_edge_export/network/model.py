"""A whole model: encoders that hear one channel at a time, and a predictor that hears them all."""

import math
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from vap_edge.model.backends import Buffers
from vap_edge.model.bundle import Head
from vap_edge_export.network.state import State, initial_state, size

SAMPLE_RATE = 16_000
Tensors = dict[str, Tensor]


class Part(nn.Module):
    """What becomes a graph of its own on a CPU: an encoder or a predictor."""

    def specialise(self) -> None:
        """Switch to exact shortcuts that suit a CPU. It may then take only one step at a time."""


class Encoder(Part):
    """[batch, samples] -> [batch, frames, width]."""

    channels: tuple[Literal[0, 1], ...] = (0, 1)
    memory_samples: int | None = None
    """How far back its state reaches, where that is finite."""
    paired = False
    """Whether it is heavy enough to deserve a second graph, which takes both channels at once."""
    max_blocks = 1
    """The most that its graph takes at once on a CPU, where several then share one reading of its weights."""


@dataclass(frozen=True)
class Spec:
    head: Head
    hop_samples: int
    block_samples: int
    context_s: float
    hears_agent_flag: bool = False


class VapNetwork(nn.Module):
    """The predictor takes each encoder's [channels, frames, width] under that encoder's name."""

    def __init__(self, spec: Spec, encoders: dict[str, Encoder], predictor: Part) -> None:
        super().__init__()
        self.spec = spec
        self.encoders = encoders
        for name, encoder in encoders.items():
            self.add_module(name, encoder)
        self.predictor = predictor
        self.eval()

    def silence(self) -> Tensors:
        """One hop of input."""
        flag = {"agent_speaking": torch.zeros(1)} if self.spec.hears_agent_flag else {}
        return {"audio": torch.zeros(2, self.spec.hop_samples)} | flag

    def encode(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        features = {name: value for name, value in inputs.items() if name != "audio"}
        for name, encoder in self.encoders.items():
            features[name], state = encoder(inputs["audio"][: len(encoder.channels)], state)
        return features, state

    def forward(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        """`audio` is [2, samples] and `agent_speaking` is [hops]; each output is [hops, values]."""
        return self.predictor(*self.encode(inputs, state))

    @torch.no_grad()
    def score(self, audio: Tensor, chunk_s: float = 4.0) -> Buffers:
        """The outputs for every whole hop of a recording, [2, samples], from a fresh start."""
        hop = self.spec.hop_samples
        state = initial_state(self, self.silence())
        pieces = []
        for chunk in audio[:, : size(audio, 1) // hop * hop].split(
            math.ceil(chunk_s * SAMPLE_RATE / hop) * hop, 1
        ):
            inputs = {name: torch.zeros(size(chunk, 1) // hop) for name in self.silence()} | {"audio": chunk}
            outputs, state = self(inputs, state)
            pieces.append(outputs)
        return {name: torch.cat([piece[name] for piece in pieces]).numpy() for name in pieces[0]}
