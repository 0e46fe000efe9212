"""What followed each context in a conversation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.labels.annotations import ActivityGrid
from vap_edge.spedo.contexts import ContextTree, Floats, Integers, run_starts


class Outcomes(NamedTuple):
    """Each distinct thing that happened, in order of key, and how often. All are [outcomes]."""

    keys: Integers
    spoke: NDArray[np.bool_]
    changed: NDArray[np.bool_]
    """Whether anybody started or stopped in that frame."""
    frames: Integers


def transitions(active: ActivityGrid) -> NDArray[np.bool_]:
    """[frames]: whether anybody started or stopped."""
    return np.logical_or.reduce(np.diff(active, axis=1, prepend=False), axis=0)


def tally(keys: Integers, active: ActivityGrid, skip: int, rows: NDArray[np.bool_] | None = None) -> Outcomes:
    """Pair each frame with the context `skip` frames before its own, for all participants or for `rows`."""
    packed = np.zeros_like(keys)
    np.left_shift(keys[:, : max(keys.shape[1] - skip, 0)], 2, out=packed[:, skip:])
    packed |= active.view(np.int8) * np.int8(2) + transitions(active)
    packed = (packed if rows is None else packed[rows]).ravel()
    # Most frames repeat the one before, so only the first of each run is sorted.
    starts = run_starts(packed)
    values, frames = summed(packed[starts], np.diff(starts, append=len(packed)))
    return Outcomes(values >> 2, values & 2 > 0, values & 1 > 0, frames)


def summed(values: Integers, weights: Integers) -> tuple[Integers, Integers]:
    """The distinct values in order, and the total weight of each."""
    order = values.argsort()
    values = values[order]
    starts = run_starts(values)
    return values[starts], np.add.reduceat(weights[order], starts)


def count(tree: ContextTree, outcomes: Outcomes) -> Floats:
    """[contexts, 2]: the frames of silence and of speech for which each context is the longest match."""
    cells = 2 * tree.find(outcomes.keys) + outcomes.spoke
    return np.bincount(cells, outcomes.frames, 2 * len(tree)).astype(np.float64, copy=False).reshape(-1, 2)
