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

from vap_edge.model.objective import SILENCE_SUBSET
from vap_edge_export.network import lite, mimi
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.state import State, initial_state
from vap_edge_export.network.timing import TimingPredictor, evidence
from vap_edge_export.training.acoustics import record
from vap_edge_export.training.probe import pooled_depths

_LABELS = 0.3  # beside the teacher's cue
_NEXT_STATES = [np.flatnonzero(subset).tolist() for subset in SILENCE_SUBSET.T]
_VIEWS = 4  # the teacher is slow, so each scene that it hears is recorded in several rooms


def from_start(layer: Callable[..., tuple[Tensor, State]], x: Tensor, silence: Tensor) -> Tensor:
    """A batch through a temporal layer whose state begins as one hop of `silence` leaves it."""
    start = initial_state(layer, silence)
    return layer(x, State({slot: value.expand(len(x), -1, -1) for slot, value in start.tensors.items()}))[0]


def hear(layer: Callable[..., tuple[Tensor, State]], audio: Tensor) -> Tensor:
    return from_start(layer, audio, audio.new_zeros(1, lite.HOP_SAMPLES))


def _errors(logits: Tensor, target: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, target, reduction="none")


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
        labelled = _weighted(_errors(cue, soft_labels), targets["cue_weight"])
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


class PauseModel(nn.Module):
    """The log odds that a pause ends the turn: the cue, plus a term that rises as the silence goes on."""

    _HOPS = 64
    _SURE_HOPS = 6  # later in a pause the cue has nothing to add

    def __init__(self) -> None:
        super().__init__()
        self.trust = nn.Parameter(torch.tensor(0.5))
        self.prior = nn.Parameter(torch.tensor(0.0))
        self.rises = nn.Parameter(torch.full((self._HOPS,), -2.3))

    def forward(self, cue: Tensor, paused_hops: Tensor) -> Tensor:
        hops = torch.arange(cue.shape[1], device=cue.device) - (paused_hops - self._SURE_HOPS).clamp_min(0)
        waited = self.rises.exp().cumsum(0)[paused_hops.clamp(0, self._HOPS - 1)]
        return self.prior + self.trust * cue.gather(1, hops.clamp_min(0)) + waited


class PredictorStudent(nn.Module):
    """Learns the 256 states, and above all `p_next` in the user's pauses, on which decisions rest.

    Where there is audio, `p_next` is taught by a `PauseModel` that is fitted alongside. From the labels
    themselves, the predictor picks up the bank's quirks and the habits of telephone chat, and does worse on
    real pauses than the bare cue.
    """

    def __init__(self) -> None:
        super().__init__()
        self.predictor = TimingPredictor()
        self.pauses = PauseModel()

    def loss(self, batch: Tensors) -> Tensor:
        voice, cue = batch["user"].unbind(-1)
        heard = cue != 0
        cue = cue + heard * 0.4 * torch.randn_like(cue[:, :1])  # voices and microphones shift it
        agent = batch["activity"][..., 1]
        # From audio, the agent's activity is soft and late; from messages it is neither.
        lag = torch.rand_like(agent[:, :1]).mul(2).sub(1).clamp_min(0)
        agent = torch.lerp(agent, nn.functional.pad(agent, (1, 0))[:, :-1], lag)
        logits = project(self.predictor, torch.stack([voice, cue], -1), agent)
        loss = cross_entropy(logits[:, : batch["state"].shape[1]].flatten(0, 1), batch["state"].flatten())

        paused, odds = batch["paused_hops"] >= 0, self.pauses(cue, batch["paused_hops"])
        loss = loss + _weighted(_errors(odds, batch["ends_turn"]), paused & heard)
        user_next, agent_next = (logits[..., states].logsumexp(-1) for states in _NEXT_STATES)
        target = torch.where(heard, odds.detach().sigmoid(), batch["ends_turn"])
        # The start of a pause matters most: that is where time is to be won.
        weights = paused * (1 + 3 * heard * (batch["paused_hops"] < 10))
        return loss + 4 * _weighted(_errors(agent_next - user_next, target), weights)
