"""Estimating a table from conversations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import InputError
from vap_edge.spedo.chronogram import Chronogram
from vap_edge.spedo.contexts import Coding, ContextTree, Floats
from vap_edge.spedo.counts import Outcomes, count, summed, tally
from vap_edge.spedo.table import (
    HORIZONS,
    MAX_BRIDGE_FRAMES,
    MAX_PROBABILITIES,
    MAX_SKIP,
    Table,
    uncertain,
)

ADDED_COUNT = 0.001
"""What stands in for the paper's lack of smoothing."""

INDEPENDENT_TREE = ContextTree(Coding(2, 1), np.array([0, 1, 1]), np.array([0, 0, 1]))

Rows = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """By default, the order, kmax and back-off that score best on held-out meetings."""

    order: int = 31
    kmax: int = 2
    skip: int = 0
    backoff: bool = True
    min_count: int = 100
    """With `backoff`, a longer context than one frame needs this many frames of its own."""
    bridge_frames: int = 2
    """Pauses up to this long count as speech. A live voice detector leaves gaps that many labels don't."""
    horizons: int = 1

    def __post_init__(self) -> None:
        Coding(self.order, self.kmax)
        for name, value, lowest, highest in (
            ("skip", self.skip, 0, MAX_SKIP),
            ("min_count", self.min_count, 1, 10**9),
            ("bridge_frames", self.bridge_frames, 0, MAX_BRIDGE_FRAMES),
            ("horizons", self.horizons, 1, HORIZONS),
        ):
            if not lowest <= value <= highest:
                raise InputError(f"{name} is {value}: give {lowest} to {highest}")

    @property
    def coding(self) -> Coding:
        return Coding(self.order, self.kmax)


def grow(outcomes: Sequence[Outcomes], recipe: Recipe) -> ContextTree:
    """The contexts that these outcomes hold often enough."""
    coding = recipe.coding
    keys, frames = summed(
        *(np.concatenate([getattr(o, part) for o in outcomes]) for part in ("keys", "frames"))
    )
    levels = {0: np.zeros(1, np.int64)}
    if coding.depth and not recipe.backoff:
        levels[coding.depth] = keys
    for depth in range(coding.depth if recipe.backoff else 0, 1, -1):
        keys, frames = summed(keys & -coding.span(depth), frames)
        levels[depth] = keys[frames >= recipe.min_count]
    if coding.depth and recipe.backoff:
        levels[1] = np.arange(2 * coding.kmax, dtype=np.int64) * coding.span(1)
    sizes = {depth: len(levels[depth]) for depth in sorted(levels)}
    if sum(sizes.values()) * recipe.horizons > MAX_PROBABILITIES:
        raise InputError(
            f"the table would hold over {MAX_PROBABILITIES} probabilities: lower the order, "
            "or back off with a higher minimum count"
        )
    depths = np.repeat(np.array(list(sizes), np.int64), list(sizes.values()))
    return ContextTree(coding, depths, np.concatenate([levels[depth] for depth in sizes]))


def estimate(tree: ContextTree, counts: Floats, backoff: bool, min_count: int = 1) -> Floats:
    """[contexts]: the chance of speech, from `count`'s [contexts, 2]."""
    frames, spoken = counts[:, 0] + counts[:, 1], counts[:, 1].copy()
    if not backoff:
        return uncertain((spoken + ADDED_COUNT) / (frames + 2 * ADDED_COUNT))
    for level in reversed(tree.levels):
        for total in (frames, spoken):
            np.add.at(total, tree.parents[level], total[level].copy())
    p = np.full(len(tree), (spoken[0] + 0.5) / (frames[0] + 1))
    for level in tree.levels:
        depth, prior = tree.depths[level.start], p[tree.parents[level]]
        # The shorter context is a beta prior, worth as many frames as hold `depth` of the rarer outcome.
        # So its spread is the same in log-odds at any probability, and older frames must prove more.
        weight = depth / (prior * (1 - prior))
        smoothed = uncertain((spoken[level] + weight * prior) / (frames[level] + weight))
        p[level] = smoothed if depth == 1 else np.where(frames[level] >= min_count, smoothed, prior)
    return p


def estimate_horizons(
    tree: ContextTree, conversations: Iterable[tuple[Chronogram, Rows | None]], recipe: Recipe
) -> Floats:
    """[contexts, horizons], from the chosen participants of conversations that are already bridged."""
    counts = np.zeros((recipe.horizons, len(tree), 2))
    for chronogram, rows in conversations:
        keys = tree.coding.keys(chronogram.active)
        for column, total in enumerate(counts):
            total += count(tree, tally(keys, chronogram.active, recipe.skip + column, rows))
    return np.stack([estimate(tree, total, recipe.backoff) for total in counts], axis=1)


def independent_recipe(skip: int = 0, bridge_frames: int = Recipe.bridge_frames) -> Recipe:
    """The baseline in which each participant ignores the others."""
    return Recipe(order=2, kmax=1, skip=skip, backoff=False, bridge_frames=bridge_frames)


def choose_speakers(
    chronograms: Sequence[Chronogram], which: Literal["most", "least"], share: float
) -> list[Rows]:
    """The `share` of participants who speak for most, or least, of their conversation, with any ties."""
    if not 0 < share <= 1:
        raise InputError(f"the share of speakers is {share:g}: give more than 0, and 1 at most")
    talk = [chronogram.active.mean(axis=1) * (-1 if which == "most" else 1) for chronogram in chronograms]
    ranked = np.sort(np.concatenate(talk))
    last = ranked[max(round(share * len(ranked)), 1) - 1]
    return [amounts <= last for amounts in talk]


def fit(
    chronograms: Sequence[Chronogram], recipe: Recipe, speakers: Sequence[Rows] | None = None, note: str = ""
) -> Table:
    """`speakers` says whose behaviour to learn in each conversation. The others still count as others."""
    bridged = [chronogram.bridged(recipe.bridge_frames) for chronogram in chronograms]
    conversations: list[tuple[Chronogram, Rows | None]] = [
        (chronogram, None if speakers is None else speakers[index])
        for index, chronogram in enumerate(bridged)
    ]
    coding = recipe.coding
    outcomes = [tally(coding.keys(c.active), c.active, recipe.skip, rows) for c, rows in conversations]
    tree = grow(outcomes, recipe)
    probabilities = estimate_horizons(tree, conversations, recipe)
    baseline = estimate_horizons(INDEPENDENT_TREE, conversations, independent_recipe(recipe.skip))
    _, after_silence, after_speech = baseline[:, 0].tolist()
    return Table(tree, probabilities, recipe.skip, recipe.bridge_frames, (after_silence, after_speech), note)
