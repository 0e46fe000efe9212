"""What the small encoder and the predictor are asked to do."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    layer_norm,
    mse_loss,
    smooth_l1_loss,
)

from vap_edge.objective import SILENCE_SUBSET
from vap_edge_export.network import lite, mimi
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.state import State, initial_state
from vap_edge_export.network.timing import TimingPredictor, evidence
from vap_edge_export.training.acoustics import record
from vap_edge_export.training.probe import pooled_depths

_LABELS = 0.3  # beside the teacher's cue
_VIEWS = 4  # the teacher is slow, so each scene that it hears is recorded in several rooms


def from_start(layer: Callable[..., tuple[Tensor, State]], x: Tensor, silence: Tensor) -> Tensor:
    """A batch through a temporal layer whose state begins as one hop of `silence` leaves it."""
    start = initial_state(layer, silence)
    return layer(x, State({slot: value.expand(len(x), -1, -1) for slot, value in start.tensors.items()}))[0]


def hear(layer: Callable[..., tuple[Tensor, State]], audio: Tensor) -> Tensor:
    return from_start(layer, audio, audio.new_zeros(1, lite.HOP_SAMPLES))


def _weighted(errors: Tensor, weights: Tensor) -> Tensor:
    return (errors * weights).sum() / (weights.sum() + 1e-6)


class EncoderStudent(nn.Module):
    """Learns Silero's voice activity and the labelled pauses; given Mimi, its cue and features as well."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = lite.LiteEncoder()
        self.imitation = nn.Sequential(nn.LayerNorm(lite.WIDTH), nn.Linear(lite.WIDTH, mimi.WIDTH))

    def loss(self, batch: Tensors, teacher: mimi.MimiEncoder | None) -> Tensor:
        views = _VIEWS if teacher else 1
        targets = {name: batch[name].repeat(views, 1) for name in ("speech", "voice", "cue", "cue_weight")}
        noise, room = (
            torch.cat([batch[name].roll(view, 0) for view in range(views)]) for name in ("noise", "room")
        )
        hidden = hear(self.encoder.body, record(targets["speech"], noise, room))
        voice, cue = self.encoder.head(hidden).unbind(-1)
        loss = 2 * binary_cross_entropy_with_logits(voice, targets["voice"])
        soft_labels = 0.1 + 0.8 * targets["cue"]
        labelled = _weighted(
            binary_cross_entropy_with_logits(cue, soft_labels, reduction="none"), targets["cue_weight"]
        )
        if teacher is None:
            return loss + labelled

        # The teacher hears the scene dry, so the student learns to hear through rooms and noise.
        with torch.no_grad():
            pooled = pooled_depths(teacher, batch["speech"] + 1e-4 * torch.randn_like(batch["speech"]), -1)[
                :, :, 0
            ]
            taught_cue = teacher.head.linear(pooled)[..., 1].repeat(views, 1)
            features = layer_norm(
                pooled[..., : mimi.WIDTH].flatten(0, 1).T, (pooled.shape[0] * pooled.shape[1],)
            )
            features = features.T.unflatten(0, pooled.shape[:2]).repeat(views, 1, 1)
        # What counts is the half second after speech stops.
        recent = nn.functional.max_pool1d(nn.functional.pad(targets["voice"], (14, 0)), 15, 1)
        attention = recent * (1.15 - targets["voice"])
        loss = (
            loss
            + _weighted(smooth_l1_loss(cue, taught_cue, reduction="none"), attention)
            + _LABELS * labelled
        )
        return loss + _weighted(mse_loss(self.imitation(hidden), features, reduction="none").mean(-1), recent)


def project(predictor: TimingPredictor, user: Tensor, agent_speaking: Tensor) -> Tensor:
    """[batch, hops, 2] of the user's logits and [batch, hops] of the agent's activity -> state logits."""
    x = evidence(user, agent_speaking[..., None])
    return from_start(predictor.project, x, torch.zeros_like(x[:1, :1]))


def predictor_loss(predictor: TimingPredictor, batch: Tensors) -> Tensor:
    voice, cue = batch["user"].unbind(-1)
    # Voices and microphones shift the cue. Where there was no audio it is zero, and stays so.
    cue = cue + (cue != 0) * 0.4 * torch.randn_like(cue[:, :1])
    agent = batch["activity"][..., 1]
    # From audio, the agent's activity is soft and late; from messages it is neither.
    lag = torch.rand_like(agent[:, :1]).mul(2).sub(1).clamp_min(0)
    agent = torch.lerp(agent, nn.functional.pad(agent, (1, 0))[:, :-1], lag)
    logits = project(predictor, torch.stack([voice, cue], -1), agent)
    loss = cross_entropy(logits[:, : batch["state"].shape[1]].flatten(0, 1), batch["state"].flatten())
    # Decisions rest on `p_next` in pauses, a ratio between 8 of the 256 states, so it is also taught directly.
    user_next, agent_next = (logits[..., np.flatnonzero(subset)].logsumexp(-1) for subset in SILENCE_SUBSET.T)
    errors = binary_cross_entropy_with_logits(agent_next - user_next, batch["ends_turn"], reduction="none")
    return loss + _weighted(errors, batch["ends_turn"] >= 0)
