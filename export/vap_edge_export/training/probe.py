"""Fits the linear head on frozen Mimi, by ridge regression: one pass over the scenes, then a closed form."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from vap_edge_export.network.mimi import MimiEncoder
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.state import State
from vap_edge_export.training.acoustics import record
from vap_edge_export.training.selection import SelectionSet

log = logging.getLogger(__name__)

_VOICE_PENALTY, _CLAIM_PENALTY = 1e-3, 0.03
_CLAIM_LOGIT = 4.0
# A closer fit to synthetic speech is a worse one to real speech, so the cue is held back hard.
_CUE_PENALTIES = (0.3, 1.0, 3.0, 10.0)


@torch.no_grad()
def pooled(encoder: MimiEncoder, audio: Tensor) -> Tensor:
    """What the head reads: [batch, hops, features]."""
    with torch.autocast(audio.device.type, torch.float16, enabled=audio.is_cuda):
        frames, _ = encoder.frames(audio, State())
    return encoder.head.pool(frames.float(), State())[0]


@dataclass
class Moments:
    """Weighted sums of products of [features, 1, target]."""

    sums: Tensor | float = 0.0

    def add(self, features: Tensor, target: Tensor, weight: Tensor) -> None:
        rows = torch.cat([features, torch.stack([torch.ones_like(target), target], -1)], -1)
        rows = (rows * weight.sqrt()[..., None]).flatten(0, 1)
        self.sums = self.sums + (rows.T @ rows).double()

    def solve(self, penalty: float) -> Tensor:
        """[features + 1]: weights, then the bias. The penalty is on standardised features."""
        sums = torch.as_tensor(self.sums)
        means = sums / sums[-2, -2]
        variances = means.diagonal()[:-1] - means[-2, :-1] ** 2
        return torch.linalg.solve(means[:-1, :-1] + torch.diag(penalty * variances), means[:-1, -1]).float()


def fit_head(encoder: MimiEncoder, batches: Iterable[Tensors], selection: SelectionSet) -> Tensors:
    voice, cue, claim = Moments(), Moments(), Moments()
    for batch in batches:
        features = pooled(encoder, record(batch["speech"], batch["noise"], batch["room"]))
        voice.add(features, batch["voice"].logit(eps=0.005), torch.ones_like(batch["voice"]))
        cue.add(features, 2 * batch["cue"] - 1, batch["cue_weight"])
        claim.add(features, (2 * batch["claim"] - 1) * _CLAIM_LOGIT, batch["claim_weight"])
    real = selection.at_pauses(lambda audio: pooled(encoder, audio), encoder.head.linear.weight.device)

    def merit(penalty: float) -> float:
        aucs = selection.aucs(real @ cue.solve(penalty)[:-1])
        log.info("penalty %g: AUC %s", penalty, aucs)
        return sum(aucs.values())

    # Scaled and centred on real pauses, the cue is the log of the odds that it gives for a turn's end.
    weights = cue.solve(max(_CUE_PENALTIES, key=merit))
    scores = real @ weights[:-1] + weights[-1]
    ends_turn = torch.from_numpy(selection.ends_turn).to(scores.device)
    ends, holds = scores[ends_turn], scores[~ends_turn]
    weights[-1] -= (ends.mean() + holds.mean()) / 2
    weights *= (ends.mean() - holds.mean()).abs() / ((ends.var() + holds.var()) / 2 + 1e-9)
    rows = torch.stack([voice.solve(_VOICE_PENALTY), weights, claim.solve(_CLAIM_PENALTY)])
    return {"linear.weight": rows[:, :-1].contiguous(), "linear.bias": rows[:, -1].contiguous()}
