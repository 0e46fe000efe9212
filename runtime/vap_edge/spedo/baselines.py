"""The paper's multi-port baselines, which predict everybody's next frame at once."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from vap_edge.labels.annotations import ActivityGrid
from vap_edge.spedo.chronogram import Chronogram
from vap_edge.spedo.counts import transitions
from vap_edge.spedo.fitting import ADDED_COUNT
from vap_edge.spedo.scoring import Score, check_several, pooled

BEST_MULTI_PORT_KMAX = 6

Move = tuple[int, int, int]
"""The speakers in one frame, those of them who go on, and the speakers in the next."""


def _moves(active: ActivityGrid) -> Counter[Move]:
    before = np.pad(active[:, :-1], ((0, 0), (1, 0)))
    shape = (int(active.sum(axis=0).max()) + 1,) * 3
    codes = np.ravel_multi_index([part.sum(axis=0) for part in (before, before & active, active)], shape)
    codes, frames = np.unique(codes, return_counts=True)
    moves = zip(*(part.tolist() for part in np.unravel_index(codes, shape)), strict=True)
    return Counter(dict(zip(moves, frames.tolist(), strict=True)))


def _capped(move: Move, kmax: int) -> Move:
    return min(move[0], kmax), min(move[1], kmax), min(move[2], kmax)


def _types(moves: Counter[Move], kmax: int) -> Counter[Move]:
    types: Counter[Move] = Counter()
    for move, frames in moves.items():
        types[_capped(move, kmax)] += frames
    return types


def _next_states(speakers: int, participants: int, kmax: int) -> Counter[Move]:
    """How many joint states each type of move leads to."""
    states: Counter[Move] = Counter()
    for staying in range(speakers + 1):
        for starting in range(participants - speakers + 1):
            ways = math.comb(speakers, staying) * math.comb(participants - speakers, starting)
            states[_capped((speakers, staying, staying + starting), kmax)] += ways
    return states


def _score_moves(moves: Counter[Move], trained: Counter[Move], participants: int, kmax: int) -> Score:
    options = {
        speakers: _next_states(speakers, participants, kmax) for speakers in {move[0] for move in moves}
    }
    scores = []
    for move, frames in moves.items():
        states, kind = options[move[0]], _capped(move, kmax)
        share = (trained[kind] + ADDED_COUNT) / sum(trained[other] + ADDED_COUNT for other in states)
        nats, changed = frames * (math.log(states[kind]) - math.log(share)), len(set(move)) > 1
        scores.append(Score(nats, frames * participants, nats * changed, frames * participants * changed))
    return pooled(scores)


def multi_port(chronograms: Sequence[Chronogram], kmax: int) -> Score:
    """The extended degree-of-overlap model, leaving one out. Overlap is capped in scoring too."""
    check_several(chronograms)
    moves = [_moves(chronogram.active) for chronogram in chronograms]
    total = _types(sum(moves, Counter()), kmax)
    return pooled(
        _score_moves(own, total - _types(own, kmax), len(chronogram.active), kmax)
        for own, chronogram in zip(moves, chronograms, strict=True)
    )


def _oracle(active: ActivityGrid) -> Score:
    changed = transitions(active)
    # The joint states are numbered where they change, after the silence that comes first.
    packed = np.pad(np.packbits(active[:, changed], axis=0), ((0, 0), (1, 0)))
    numbers = np.unique(packed, axis=1, return_inverse=True)[1].ravel()
    states = numbers[np.pad(changed.cumsum(), (1, 0))]
    pairs, frames = np.unique(states[:-1] * len(numbers) + states[1:], return_counts=True)
    before, after = np.divmod(pairs, len(numbers))
    nats = frames * np.log(np.bincount(before, frames)[before] / frames)
    return Score(
        float(nats.sum()), active.size, float(nats[before != after].sum()), int(changed.sum()) * len(active)
    )


def oracle(chronograms: Sequence[Chronogram]) -> Score:
    """A bigram over all joint states, fitted to the very conversation that it scores."""
    return pooled(_oracle(chronogram.active) for chronogram in chronograms)
