"""Scores for two-class decisions, and their confidence intervals."""

from collections.abc import Callable

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_RESAMPLES = 400


class Estimate(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float
    """`low` to `high` is a 95% interval."""

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def auc(scores: Floats, positive: Flags) -> float:
    """The chance that a positive outscores a negative, ties counting half. NaN without both."""
    if positive.all() or not positive.any():
        return np.nan
    negatives = np.sort(scores[~positive])
    beaten = sum(np.searchsorted(negatives, scores[positive], side).mean() for side in ("left", "right"))
    return float(beaten / 2 / len(negatives))


def weighted_f1(predicted: Flags, positive: Flags) -> float:
    """Each class's F1, weighted by its share of the events."""
    score = 0.0
    for said, truth in ((predicted, positive), (~predicted, ~positive)):
        score += truth.mean() * 2 * (said & truth).sum() / max(said.sum() + truth.sum(), 1)
    return float(score)


def estimate(statistic: Callable[[Indices], float], groups: NDArray[np.integer]) -> Estimate:
    """Bootstraps whole groups, since events of one recording are not independent.

    `groups` has each event's group, in order. `statistic` scores a choice of events.
    """
    events = np.arange(len(groups))
    members = np.split(events, np.flatnonzero(np.diff(groups)) + 1)
    if len(members) < 5:  # too few recordings to resample, so take stretches of them
        members = np.array_split(events, min(len(events), 50))
    rng = np.random.default_rng(0)
    draws = rng.integers(len(members), size=(_RESAMPLES, len(members)))
    values = np.array([statistic(np.concatenate([members[index] for index in draw])) for draw in draws])
    low, high = np.nanpercentile(values, [2.5, 97.5]) if np.isfinite(values).any() else (np.nan, np.nan)
    return Estimate(*(round(float(value), 4) for value in (statistic(events), low, high)))


def mean_estimate(values: Floats, groups: NDArray[np.integer]) -> Estimate:
    return estimate(lambda chosen: float(values[chosen].mean()), groups)


def share_estimate(share: float, count: int) -> Estimate:
    """With Wilson's interval, which holds for a small share of a few."""
    spread = 1.96**2 / count
    middle, half = share + spread / 2, np.sqrt(spread * (share * (1 - share) + spread / 4))
    low, high = (middle - half) / (1 + spread), (middle + half) / (1 + spread)
    return Estimate(*(round(float(value), 4) for value in (share, low, high)))
