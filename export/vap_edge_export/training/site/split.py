"""Which pauses are learnt from, and which are held out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import InputError
from vap_edge_export.training.site.listening import HeardPause, Visit

FEWEST = 15
"""Of turn ends, and of mid-turn pauses."""
_HELD_OUT = 0.2
_CHOICES = 50


@dataclass(frozen=True)
class Part:
    """Pauses, in order, each with its recording."""

    items: list[tuple[Visit, HeardPause]]

    @classmethod
    def of(cls, visits: Sequence[Visit]) -> "Part":
        return cls([(visit, pause) for visit in visits for pause in visit.pauses])

    @property
    def ends_turn(self) -> NDArray[np.bool_]:
        return np.array([pause.ends_turn for _, pause in self.items], bool)

    @property
    def counts(self) -> NDArray[np.intp]:
        """Of mid-turn pauses, and of turn ends."""
        return np.bincount(self.ends_turn, minlength=2)

    @property
    def visits(self) -> list[Visit]:
        return list({visit.stem: visit for visit, _ in self.items}.values())

    @property
    def groups(self) -> NDArray[np.int64]:
        """Each pause's index in `visits`."""
        indices = {visit.stem: index for index, visit in enumerate(self.visits)}
        return np.array([indices[visit.stem] for visit, _ in self.items])

    def __str__(self) -> str:
        holds, ends = self.counts
        return f"{ends} turn ends and {holds} mid-turn pauses, in {len(self.visits)} recording(s)"


def _by_recording(visits: list[Visit], seed: int) -> tuple[Part, Part]:
    """Of some random choices, the one that comes nearest to its share of both kinds of pause."""
    rng, counts = np.random.default_rng(seed), np.array([Part.of([visit]).counts for visit in visits])
    orders = np.array([rng.permutation(len(visits)) for _ in range(_CHOICES)])
    misses = np.abs(counts[orders].cumsum(axis=1) / counts.sum(axis=0) - _HELD_OUT).max(axis=2)
    order, last = np.unravel_index(misses.argmin(), misses.shape)
    held_out, kept = (sorted(some) for some in np.split(orders[order], [last + 1]))
    return Part.of([visits[index] for index in kept]), Part.of([visits[index] for index in held_out])


def _by_time(whole: Part) -> tuple[Part, Part]:
    """The shortest last stretch that has its share of both kinds."""
    ends_turn = whole.ends_turn
    kinds = np.flatnonzero(~ends_turn), np.flatnonzero(ends_turn)
    cut = min(kind[int(len(kind) * (1 - _HELD_OUT))] for kind in kinds)
    return Part(whole.items[:cut]), Part(whole.items[cut:])


def is_enough(train: Part, test: Part) -> bool:
    return bool(train.counts.min() >= FEWEST // 2 and test.counts.all())


def split(visits: list[Visit], seed: int) -> tuple[Part, Part]:
    """To learn from, and held out. Whole recordings are held out, unless one has most of the pauses."""
    whole = Part.of(visits)
    if whole.counts.min() < FEWEST:
        raise InputError(
            f"found {whole}: fine-tuning needs {FEWEST} of each, and gains more from 150. Add recordings "
            "in which the agent answers, or label them"
        )
    if any(visit.source.held_out for visit in visits):
        train, test = (Part.of([v for v in visits if v.source.held_out == held]) for held in (False, True))
    else:
        train, test = _by_recording(whole.visits, seed)
        if not test.counts.all() or (train.counts < 0.4 * whole.counts).any():
            train, test = _by_time(whole)
    if not is_enough(train, test):
        raise InputError(
            f"there are {train} to learn from, and {test} to hold out: add recordings, so that the first "
            f"part has {FEWEST // 2} of each kind and the second has both"
        )
    return train, test
