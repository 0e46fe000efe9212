"""Fits the linear head on frozen Mimi, by ridge regression: one pass over the scenes, then a closed form."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vap_edge_export.network.mimi import MimiEncoder
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.state import State
from vap_edge_export.training.acoustics import record
from vap_edge_export.training.selection import SelectionSet

log = logging.getLogger(__name__)

_VOICE_PENALTY = 1e-3
# A closer fit to synthetic speech is a worse one to real speech, so the cue is held back hard.
_CUE_PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0)
_WORTH_A_LAYER = 0.003  # of AUC


@torch.no_grad()
def pooled_depths(encoder: MimiEncoder, audio: Tensor, first: int = 0) -> Tensor:
    """What the head would read after each layer from `first`: [batch, hops, depths, features]."""
    with torch.autocast(audio.device.type, torch.float16, enabled=audio.is_cuda):
        depths, _ = encoder.depths(audio, State())
    return torch.stack([encoder.head.pool(depth.float(), State())[0] for depth in depths[first:]], 2)


@dataclass
class Moments:
    """Weighted sums of products of [features, 1, target], for each depth."""

    sums: Tensor | float = 0.0

    def add(self, features: Tensor, target: Tensor, weight: Tensor) -> None:
        rows, target = features[weight > 0], target[weight > 0]
        extra = torch.stack([torch.ones_like(target), target], -1)[:, None].expand(-1, rows.shape[1], -1)
        rows = (torch.cat([rows, extra], -1) * weight[weight > 0].sqrt()[:, None, None]).transpose(0, 1)
        self.sums = self.sums + (rows.mT @ rows).double()

    def solve(self, penalty: float) -> Tensor:
        """[depths, features + 1]: weights, then the bias. The penalty is on standardised features."""
        sums = torch.as_tensor(self.sums)
        means = sums / sums[:, -2:-1, -2:-1]
        variances = means.diagonal(dim1=1, dim2=2)[:, :-1] - means[:, -2, :-1] ** 2
        return torch.linalg.solve(
            means[:, :-1, :-1] + torch.diag_embed(penalty * variances), means[:, :-1, -1]
        ).float()


def accumulate(encoder: MimiEncoder, batches: Iterable[Tensors]) -> tuple[Moments, Moments]:
    voice, cue = Moments(), Moments()
    for batch in batches:
        features = pooled_depths(encoder, record(batch["speech"], batch["noise"], batch["room"]))
        voice.add(features, batch["voice"].logit(eps=0.005), torch.ones_like(batch["voice"]))
        cue.add(features, 2 * batch["cue"] - 1, batch["cue_weight"])
    return voice, cue


def fit_head(
    encoder: MimiEncoder, batches: Iterable[Tensors], selection: SelectionSet
) -> tuple[int, Tensors]:
    """The number of Mimi's layers that pay for themselves on real pauses, and the head's tensors there."""
    voice, cue = accumulate(encoder, batches)
    real = selection.at_pauses(lambda audio: pooled_depths(encoder, audio), encoder.head.linear.weight.device)
    candidates = []
    for penalty in _CUE_PENALTIES:
        for depth, weights in enumerate(cue.solve(penalty)):
            scores = real[:, depth] @ weights[:-1] + weights[-1]
            aucs = selection.aucs(scores)
            log.info("%d layers, penalty %g: AUC %s", depth, penalty, aucs)
            candidates.append((np.mean(list(aucs.values())) - _WORTH_A_LAYER * depth, depth, weights, scores))
    _, depth, weights, scores = max(candidates, key=lambda candidate: candidate[0])

    # Scaled and centred on real pauses, the cue is the log of the odds that it gives for a turn's end.
    ends, holds = scores[selection.ends_turn], scores[~selection.ends_turn]
    weights = weights.clone()
    weights[-1] -= (ends.mean() + holds.mean()) / 2
    weights *= (ends.mean() - holds.mean()).abs() / ((ends.var() + holds.var()) / 2 + 1e-9)
    both = torch.stack([voice.solve(_VOICE_PENALTY)[depth], weights])
    return depth, {"linear.weight": both[:, :-1].contiguous(), "linear.bias": both[:, -1].contiguous()}
