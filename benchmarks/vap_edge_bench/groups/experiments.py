"""The paper's experiments, each leaving one meeting out, and our own model beside them.

No pause is bridged in these: perplexities compare only on the same labels, and the baselines take them raw.
"""

import functools
from collections.abc import Iterable, Sequence

import msgspec

from vap_edge.spedo import baselines, scoring
from vap_edge.spedo.chronogram import Chronogram
from vap_edge.spedo.fitting import Recipe
from vap_edge.spedo.table import load_table

KMAXES = range(1, 7)
ORDERS = range(2, 7)
SKIPS = range(5)
PAPERS_ORDER, PAPERS_KMAX = 5, 2


class Perplexity(msgspec.Struct):
    all_frames: float
    transitions: float | None

    @classmethod
    def of(cls, score: scoring.Score) -> "Perplexity":
        at_transitions = score.transition_perplexity
        return cls(round(score.perplexity, 6), at_transitions and round(at_transitions, 6))


class Results(msgspec.Struct):
    meetings: int
    participant_frames: int
    by_order: dict[int, list[Perplexity]]
    """Each list here runs over `KMAXES`."""
    best_orders: list[int]
    by_skip: dict[int, list[Perplexity]]
    """At each kmax's best order."""
    multi_port: list[Perplexity]
    papers_best_by_skip: list[Perplexity]
    models: dict[str, Perplexity]


def run(meetings: Sequence[Chronogram], unseen: Sequence[Chronogram] | None) -> Results:
    """`unseen` is for the shipped table to score."""

    @functools.cache
    def held_out(order: int, kmax: int, skip: int) -> Perplexity:
        recipe = Recipe(order=order, kmax=kmax, skip=skip, backoff=False, bridge_frames=0)
        return Perplexity.of(scoring.leave_one_out(meetings, recipe))

    by_order = {order: [held_out(order, kmax, 0) for kmax in KMAXES] for order in ORDERS}
    best = {kmax: min((held_out(order, kmax, 0).all_frames, order) for order in ORDERS)[1] for kmax in KMAXES}
    multi_port = [Perplexity.of(baselines.multi_port(meetings, kmax)) for kmax in KMAXES]
    models = {
        "independent": held_out(2, 1, 0),
        "multi-port": multi_port[-1],
        "oracle": Perplexity.of(baselines.oracle(meetings)),
        "the paper's best": held_out(PAPERS_ORDER, PAPERS_KMAX, 0),
        "with back-off": Perplexity.of(scoring.leave_one_out(meetings, Recipe(bridge_frames=0))),
    }
    if unseen:
        table = load_table()
        models["AMI dev: independent"] = Perplexity.of(scoring.score_independent(table, unseen))
        models["AMI dev: shipped table"] = Perplexity.of(scoring.score(table, unseen))
    return Results(
        meetings=len(meetings),
        participant_frames=sum(meeting.active.size for meeting in meetings),
        by_order=by_order,
        best_orders=list(best.values()),
        by_skip={skip: [held_out(best[kmax], kmax, skip) for kmax in KMAXES] for skip in SKIPS},
        multi_port=multi_port,
        papers_best_by_skip=[held_out(PAPERS_ORDER, PAPERS_KMAX, skip) for skip in SKIPS],
        models=models,
    )


def _row(label: str, cells: Iterable[object]) -> str:
    return f"{label:<24}" + "".join(f"{c:>12.4f}" if isinstance(c, float) else f"{c!s:>12}" for c in cells)


def tables(results: Results) -> str:
    def overall(label: str, row: list[Perplexity]) -> str:
        return _row(label, (one.all_frames for one in row))

    lines = [
        f"Perplexity on {results.meetings} meetings, {results.participant_frames} participant-frames\n",
        _row("Kmax", KMAXES),
        *(overall(f"{order}-gram", row) for order, row in results.by_order.items()),
        overall("multi-port", results.multi_port),
        "",
        _row("frames skipped", SKIPS),
        overall(f"{PAPERS_ORDER}-gram, Kmax {PAPERS_KMAX}", results.papers_best_by_skip),
        "",
        _row("", ("all frames", "transitions")),
        *(_row(name, (one.all_frames, one.transitions)) for name, one in results.models.items()),
    ]
    return "\n".join(lines)
