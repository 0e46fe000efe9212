"""Perplexity per participant and frame, of a table or of a recipe on conversations that it has not seen."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vap_edge.errors import InputError
from vap_edge.spedo.chronogram import Chronogram
from vap_edge.spedo.contexts import Coding, ContextTree, Floats
from vap_edge.spedo.counts import Outcomes, count, tally
from vap_edge.spedo.fitting import INDEPENDENT_TREE, Recipe, estimate, fit, grow, independent_recipe
from vap_edge.spedo.table import Table, uncertain


class Score(NamedTuple):
    """Over all participant-frames, and over those of the frames in which anybody starts or stops."""

    nats: float
    frames: int
    transition_nats: float
    transition_frames: int

    @property
    def perplexity(self) -> float:
        return math.exp(self.nats / self.frames)

    @property
    def transition_perplexity(self) -> float | None:
        return math.exp(self.transition_nats / self.transition_frames) if self.transition_frames else None


def pooled(scores: Iterable[Score]) -> Score:
    return Score._make(map(sum, zip(*scores, strict=True)))


def check_several(chronograms: Sequence[Chronogram]) -> None:
    if len(chronograms) < 2:
        raise InputError("leaving one recording out needs two or more: give more files")


def _score(tree: ContextTree, probabilities: Floats, outcomes: Outcomes) -> Score:
    p = probabilities[tree.find(outcomes.keys)]
    frames, changed = outcomes.frames, outcomes.changed
    nats = -np.log(np.where(outcomes.spoke, p, 1 - p)) * frames
    return Score(float(nats.sum()), int(frames.sum()), float(nats[changed].sum()), int(frames[changed].sum()))


def _outcomes(chronogram: Chronogram, coding: Coding, skip: int, bridge_frames: int) -> Outcomes:
    active = chronogram.bridged(bridge_frames).active
    return tally(coding.keys(active), active, skip)


def score(table: Table, chronograms: Sequence[Chronogram]) -> Score:
    outcomes = (_outcomes(one, table.coding, table.skip, table.bridge_frames) for one in chronograms)
    return pooled(_score(table.tree, table.probabilities[:, 0], one) for one in outcomes)


def score_independent(table: Table, chronograms: Sequence[Chronogram]) -> Score:
    """The table's own baseline. One written by hand has none, so it is fitted to these conversations."""
    recipe = independent_recipe(table.skip, table.bridge_frames)
    if table.independent is None:
        return score(fit(chronograms, recipe), chronograms)
    probabilities = uncertain(np.array([0.5, *table.independent]))[:, None]
    return score(Table(INDEPENDENT_TREE, probabilities, table.skip, table.bridge_frames), chronograms)


def leave_one_out(chronograms: Sequence[Chronogram], recipe: Recipe) -> Score:
    """Each conversation under the table fitted to the rest, found by taking its counts off the whole's."""
    check_several(chronograms)
    coding = recipe.coding
    outcomes = [_outcomes(one, coding, recipe.skip, recipe.bridge_frames) for one in chronograms]
    tree = grow(outcomes, recipe)
    total = np.zeros((len(tree), 2))
    for one in outcomes:
        total += count(tree, one)
    return pooled(
        _score(tree, estimate(tree, total - count(tree, one), recipe.backoff, recipe.min_count), one)
        for one in outcomes
    )
