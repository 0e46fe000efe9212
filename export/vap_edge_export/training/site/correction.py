"""A linear correction to log odds, on frozen features, held back as far as cross-validation says."""

import logging
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

log = logging.getLogger(__name__)

_PENALTIES = (10_000, 1000, 300, 100, 30, 10, 3, 1)  # on standardised features
_TRUST_PENALTY = 10  # on how far the output as it stands is believed
_ANCHOR_PENALTY = 100
_FOLDS = 5
_NEWTON_STEPS = 20


@dataclass(frozen=True)
class Examples:
    features: Tensor
    """[pauses, views, width]: what the output's linear layer reads. The first view is the real one."""
    log_odds: Tensor
    """[pauses, views] of a turn's end, as they stand."""
    ends_turn: NDArray[np.bool_]
    groups: NDArray[np.int64]
    """Each pause's recording."""


def _folds(groups: NDArray[np.int64]) -> Tensor:
    """Whole recordings, as voices are easy to learn by heart; or stretches, if one would be most of it."""
    if np.bincount(groups).max() > len(groups) / 2:
        return torch.arange(len(groups)) * _FOLDS // len(groups)
    return torch.from_numpy(groups % _FOLDS)


def _errors(log_odds: Tensor, target: Tensor) -> Tensor:
    """Summed over the pauses, whose views share one vote."""
    return binary_cross_entropy_with_logits(log_odds, target, reduction="sum") / log_odds.shape[1]


def _solve(x: Tensor, offset: Tensor, target: Tensor, penalty: Tensor, weights: Tensor) -> Tensor:
    """Logistic regression by Newton's method, from `weights`."""

    def cost(weights: Tensor) -> Tensor:
        return _errors(offset + x @ weights, target) + weights @ penalty @ weights / 2

    rows, views = x.flatten(0, 1), x.shape[1]
    for _ in range(_NEWTON_STEPS):
        chance = (offset + x @ weights).sigmoid().flatten()
        slope = rows.T @ (chance - target.flatten()) / views + penalty @ weights
        step = torch.linalg.solve((rows.T * (chance * (1 - chance))) @ rows / views + penalty, slope)
        if slope @ step < 1e-3:
            break
        while cost(weights - step) > cost(weights):  # a sure and wrong start overshoots
            step = step / 2
        weights = weights - step
    return weights


def _upper(log_odds: Tensor) -> Tensor:
    """Where the pauses lie that risk being cut off."""
    return log_odds.mean() + log_odds.std()


@torch.no_grad()
def correct(
    layer: nn.Linear, row: int, say: float, examples: Examples, anchors: Tensor | None = None
) -> None:
    """Changes one output of `layer`, of which `say` times counts in the log odds.

    Mid-turn pauses keep the level that they had, so thresholds cut off about as many as they did. `anchors`,
    [n, width], are features of other moments, at which the output should not move.
    """
    features, offset = examples.features.double(), examples.log_odds.double()
    target = torch.from_numpy(examples.ends_turn).double()[:, None].expand_as(offset)
    spread, mean = torch.std_mean(features, (0, 1))
    # From features to columns: each standardised, and then the output as it stands.
    basis = torch.cat([torch.diag(1 / (spread + 0.1 * spread.mean() + 1e-6)), say * layer.weight[[row]]]).T
    x = nn.functional.pad((features - mean) @ basis, (0, 1), value=1)
    fixed = torch.zeros(x.shape[-1], x.shape[-1], dtype=torch.double)
    if anchors is not None:
        still = (anchors - mean) @ basis[:, :-1]
        fixed[:-2, :-2] = _ANCHOR_PENALTY * still.T @ still
    penalties = [
        fixed + torch.diag(torch.tensor([penalty] * len(mean) + [_TRUST_PENALTY, 1e-2]))
        for penalty in _PENALTIES
    ]

    def path(chosen: Tensor) -> Tensor:
        """[columns, penalties]"""
        part, found = (x[chosen], offset[chosen], target[chosen]), [x.new_zeros(x.shape[-1])]
        for penalty in penalties:
            found.append(_solve(*part, penalty, found[-1]))
        return torch.stack(found[1:], 1)

    folds = _folds(examples.groups)
    errors, unseen = x.new_zeros(len(penalties)), x.new_zeros(len(x), len(penalties))
    for fold in folds.unique():
        out = folds == fold
        weights = path(~out)
        errors += torch.stack([_errors(offset[out] + x[out] @ each, target[out]) for each in weights.T])
        unseen[out] = x[out, 0, :-1] @ weights[:-1]
    # With few pauses, several penalties are as good as one another, and their mean is steadier than any.
    shares = (-errors).softmax(0)
    log.info("cross-validation favours a penalty of %d", _PENALTIES[shares.argmax()])
    change = basis @ (path(folds >= 0) @ shares)[:-1]
    holds = target[:, 0] == 0
    level = _upper(offset[holds, 0]) - _upper(offset[holds, 0] + unseen[holds] @ shares)
    layer.weight[row] += change / say
    layer.bias[row] += (level - mean @ change) / say
