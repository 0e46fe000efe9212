"""Our own predictor: both speakers' voice activity and the user's cues in, 256 states out."""

import torch
from torch import Tensor, nn

from vap_edge.model.objective import STATES
from vap_edge_export.network.convolution import CausalConv, ResidualConv, in_one_step
from vap_edge_export.network.model import Part, Tensors
from vap_edge_export.network.state import Chain, State

_WIDTH = 48
_KERNEL = 6
_DILATIONS = (2, 4, 8, 16, 32, 64, 1)
CONTEXT_FRAMES = _KERNEL + 2 * sum(_DILATIONS)


def evidence(user: Tensor, agent_speaking: Tensor) -> Tensor:
    """The user's logits, [..., 3], and the agent's activity, [..., 1], as the predictor's input.

    A cue of exactly zero means that there is no audio, only voice activity, and the predictor is told so.
    """
    voice, cue, claim = user.split(1, -1)
    no_audio = 1 - cue.abs().sign()
    return torch.cat([voice.sigmoid(), agent_speaking, _squashed(cue), no_audio, _squashed(claim)], -1)


def _squashed(logit: Tensor) -> Tensor:
    return (logit * 0.25).tanh() * 2


class TimingPredictor(Part):
    """Sound reaches it only through the cues, so it can learn from conversations of which we have no audio.

    Its memory is finite: what was heard more than `CONTEXT_FRAMES` ago changes nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        self.body = Chain([CausalConv(5, _WIDTH, _KERNEL, steady=True)])
        self.body.extend(ResidualConv(_WIDTH, dilation) for dilation in _DILATIONS)
        self.head = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, STATES))
        # Mimi's say in each logit. It has none in the voice, as the small encoder knows more other sounds.
        self.mimi_shares = nn.Parameter(torch.tensor([0.0, 0.8, 0.3]), requires_grad=False)

    def specialise(self) -> None:
        self.body = in_one_step(self.body)

    def user_logits(self, lite: Tensor, mimi: Tensor | None) -> Tensor:
        return lite if mimi is None else lite + (mimi - lite) * self.mimi_shares

    def project(self, x: Tensor, state: State) -> tuple[Tensor, State]:
        """[batch, hops, 5] of `evidence` -> [batch, hops, 256]."""
        x, state = self.body(x, state)
        return self.head(x), state

    def forward(self, features: Tensors, state: State) -> tuple[Tensors, State]:
        user, agent = features["voice"].split(1)
        user = self.user_logits(user, features.get("mimi"))
        agent_vad = torch.maximum(agent[..., :1].sigmoid(), features["agent_speaking"].reshape(1, -1, 1))
        # The agent's activity was learnt from labels, where anything short of 1 means that it is stopping.
        logits, state = self.project(evidence(user, ((agent_vad - 0.35) / 0.25).clamp(0, 1)), state)
        return {"logits": logits[0], "vad": torch.cat([user[..., :1].sigmoid(), agent_vad], -1)[0]}, state
