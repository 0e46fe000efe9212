"""What the small encoder and the predictor are asked to do."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    max_pool1d,
    mse_loss,
    pad,
    smooth_l1_loss,
)

from vap_edge.labels.pauses import CALLER_HOLDS_PER_END, caller_pause_outlasts
from vap_edge.model.objective import BACKCHANNEL_SUBSET, SILENCE_SUBSET
from vap_edge_export.network import lite, mimi
from vap_edge_export.network.model import SAMPLE_RATE, Tensors
from vap_edge_export.network.state import State, initial_state
from vap_edge_export.network.timing import TimingPredictor, evidence
from vap_edge_export.training.acoustics import record, wavering
from vap_edge_export.training.probe import pooled

_LABELS = 0.15  # beside the teacher's cue
# The teacher is slow, so each scene that it hears is recorded in several rooms.
_SPEECH_VIEWS, _NOBODY_VIEWS = 4, 1
_BYSTANDER_HOPS = 45
_WORST_MOMENTS, _FEATURES = 0.08, 8.0
_PAUSE_HOPS, _AGENT_PAUSE_HOPS = 75, 16
_VOICE_LOGIT = -0.6
# The cue is scaled on people who read and order. It says less of people who think as they speak.
CUE_TRUST = 0.6
_NEXT_STATES = [np.flatnonzero(subset).tolist() for subset in SILENCE_SUBSET.T]
_SHORT_STATES = [np.flatnonzero(BACKCHANNEL_SUBSET[:, 0] == short).tolist() for short in (True, False)]


def from_start(layer: Callable[..., tuple[Tensor, State]], x: Tensor, silence: Tensor) -> Tensor:
    """A batch through a temporal layer whose state begins as one hop of `silence` leaves it."""
    start = initial_state(layer, silence)
    return layer(x, State({slot: value.expand(len(x), -1, -1) for slot, value in start.tensors.items()}))[0]


def hear(layer: Callable[..., tuple[Tensor, State]], audio: Tensor) -> Tensor:
    return from_start(layer, audio, audio.new_zeros(1, lite.HOP_SAMPLES))


def errors_of(logits: Tensor, target: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, target, reduction="none")


def weighted(errors: Tensor, weights: Tensor) -> Tensor:
    return (errors * weights).sum() / (weights.sum() + 1e-6)


def _lately(active: Tensor, hops: int) -> Tensor:
    """[batch, hops]: the most that it has been in the last `hops`."""
    return max_pool1d(pad(active, (hops - 1, 0)), hops, 1)


def record_views(batch: Tensors) -> Tensors:
    """Each scene of speech, and then each of nobody, with the noise and the room of several others."""
    views = _SPEECH_VIEWS + _NOBODY_VIEWS
    noise, room, bystander = (
        torch.cat([batch[name].roll(view, 0) for view in range(views)])
        for name in ("noise", "room", "bystander")
    )
    near = torch.cat([batch["speech"]] * _SPEECH_VIEWS + [batch["nobody"]] * _NOBODY_VIEWS)
    voice = torch.cat([batch["voice"]] * _SPEECH_VIEWS + [0 * batch["voice"]] * _NOBODY_VIEWS)
    # Faint talk is background just after a nearer voice. With nothing to compare it to, it is not judged.
    unjudged = _lately(bystander, 10) * (_lately(voice, _BYSTANDER_HOPS) < 0.5)
    return {"audio": record(near, noise, room), "voice": voice, "voice_weight": 1 - unjudged.gt(0.1).float()}


@torch.no_grad()
def teach(teacher: mimi.MimiEncoder, speech: Tensor) -> Tensors:
    """The teacher hears the scene dry, so the student learns to hear through rooms and noise."""
    heard = pooled(teacher, speech + 1e-4 * torch.randn_like(speech))
    features = heard[..., : mimi.WIDTH]
    spread, mean = torch.std_mean(features, (0, 1))
    return {
        "taught_cue": teacher.head.linear(heard)[..., 1],
        "features": (features - mean) / (spread + 1e-3),
    }


class EncoderStudent(nn.Module):
    """Learns voice activity, labelled pauses and claims; given Mimi, its cue and features as well."""

    def __init__(self, encoder: lite.LiteEncoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.imitation = nn.Sequential(nn.LayerNorm(encoder.width), nn.Linear(encoder.width, mimi.WIDTH))

    def loss(self, batch: Tensors, teacher: mimi.MimiEncoder | None) -> Tensor:
        if teacher:
            batch = batch | {"speech": wavering(batch["speech"])}
            batch |= teach(teacher, batch["speech"])
        views = record_views(batch)

        def target(name: str) -> Tensor:
            return torch.cat([batch[name]] * _SPEECH_VIEWS)

        hidden, spoken = hear(self.encoder.body, views["audio"]), _SPEECH_VIEWS * len(batch["speech"])
        logits = self.encoder.head(hidden)
        voice, (_, cue, claim) = logits[..., 0], logits[:spoken].unbind(-1)
        loss = 4 * weighted(errors_of(voice, views["voice"]), views["voice_weight"])
        # One moment of doubt is enough for a false turn, so each scene of nobody is also judged at its worst.
        worst = (voice - 20 * (1 - views["voice_weight"]))[spoken:].topk(3).values
        loss = loss + _WORST_MOMENTS * errors_of(worst, torch.zeros_like(worst)).mean()
        loss = loss + 0.6 * weighted(errors_of(claim, 0.01 + 0.98 * target("claim")), target("claim_weight"))
        labelled = weighted(errors_of(cue, 0.1 + 0.8 * target("cue")), target("cue_weight"))
        if teacher is None:
            return loss + labelled

        # What counts is the half second after speech stops.
        recent = _lately(target("voice"), 15)
        errors = smooth_l1_loss(cue, target("taught_cue"), reduction="none")
        loss = loss + 1.5 * weighted(errors, recent * (1.15 - target("voice"))) + _LABELS * labelled
        errors = mse_loss(self.imitation(hidden[:spoken]), target("features"), reduction="none")
        return loss + _FEATURES * weighted(errors.mean(-1), recent)


def project(predictor: TimingPredictor, user: Tensor, agent_speaking: Tensor) -> Tensor:
    """[batch, hops, 3] of the user's logits and [batch, hops] of the agent's activity -> state logits."""
    x = evidence(user, agent_speaking[..., None])
    return from_start(predictor.project, x, torch.zeros_like(x[:1, :1]))


def _hops_since(active: Tensor) -> Tensor:
    """[batch, hops]. Before the first time, it is large."""
    hops = torch.arange(active.shape[1], device=active.device)
    return hops - torch.where(active, hops, -1000).cummax(1).values


def shift_odds(cue: Tensor, silent_hops: Tensor) -> Tensor:
    """The log odds that a pause ends the turn, by Bayes' rule: from the cue, and from how few of real
    callers' mid-turn pauses last this long."""
    hops = torch.arange(cue.shape[1], device=cue.device)
    # Later in a pause the cue has nothing to add.
    heard = [cue.gather(1, (hops - (silent_hops - last).clamp_min(0)).clamp_min(0)) for last in (3, 4, 5, 6)]
    lasting = caller_pause_outlasts(np.arange(_PAUSE_HOPS) * lite.HOP_SAMPLES / SAMPLE_RATE)
    waited = -cue.new_tensor(CALLER_HOLDS_PER_END * lasting + 1e-3).log()
    return CUE_TRUST * torch.stack(heard).mean(0) + waited[silent_hops.clamp_max(_PAUSE_HOPS - 1)]


def _log_odds(logits: Tensor, states: list[int], others: list[int]) -> Tensor:
    return logits[..., states].logsumexp(-1) - logits[..., others].logsumexp(-1)


def predictor_loss(predictor: TimingPredictor, batch: Tensors, real: bool = False) -> Tensor:
    """The 256 states, and above all the two readings on which decisions rest.

    Where there is audio, those are taught by rule from the encoders' cues. From the labels themselves, the
    predictor picks up the banks' quirks and the habits of telephone chat, and does worse than the bare cues.
    If the audio is of `real` conversations, their own labels teach the hops to which `paused` gives weight.
    """
    voice, cue, claim = batch["user"].unbind(-1)
    heard = cue != 0
    cue = cue + heard * 0.6 * torch.randn_like(cue[:, :1])  # voices and microphones shift it
    agent = batch["activity"][..., 1]
    # From audio, the agent's activity is soft and late; from messages it is neither.
    lag = torch.rand_like(agent[:, :1]).mul(2).sub(1).clamp_min(0)
    agent = torch.lerp(agent, pad(agent, (1, 0))[:, :-1], lag)
    logits = project(predictor, torch.stack([voice, cue, claim], -1), agent)
    loss = cross_entropy(logits[:, : batch["state"].shape[1]].flatten(0, 1), batch["state"].flatten())

    silent_hops, agent_silent_hops = _hops_since(voice > _VOICE_LOGIT), _hops_since(agent > 0.5)
    paused = (
        (silent_hops > 0)
        & (silent_hops < _PAUSE_HOPS)
        & (silent_hops < agent_silent_hops + _AGENT_PAUSE_HOPS)
    )
    by_rule = batch["paused"] == 0 if real else heard
    paused = torch.where(by_rule, paused & (agent_silent_hops > 0), batch["paused"])
    target = torch.where(by_rule, shift_odds(cue.detach(), silent_hops).sigmoid(), batch["ends_turn"])
    shift = _log_odds(logits, *_NEXT_STATES[::-1])
    loss = loss + 8 * weighted(errors_of(shift, target), paused * (0.3 + heard))

    overlapping = heard & (silent_hops == 0) & (agent_silent_hops < _AGENT_PAUSE_HOPS)
    short = _log_odds(logits, *_SHORT_STATES)
    return loss + 3 * weighted(errors_of(short, (-claim.detach()).sigmoid()), overlapping)
