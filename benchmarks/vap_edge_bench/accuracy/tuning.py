"""Finds the end-of-turn thresholds that meet a budget of false cut-offs."""

from typing import NamedTuple

import numpy as np

from vap_edge.errors import InputError
from vap_edge_bench.accuracy.cutoffs import MIN_SILENCES_S, TIMEOUTS_S, Policy, Sweep
from vap_edge_bench.accuracy.tally import Tally


class Tuned(NamedTuple):
    policy: Policy
    cut_offs: float
    wait_s: float
    holds: int


def tune(
    tally: Tally, budget: float, min_silence_s: float | None = None, timeout_s: float | None = None
) -> Tuned:
    """The shortest mean wait within the budget. The two durations are tuned too, unless they are given."""
    _, pauses = tally.swept_pauses()
    holds = sum(not pause.ends_turn for pause in pauses)
    if holds * budget < 1 or holds == len(pauses):
        raise InputError(
            f"there are {holds} mid-turn pauses and {len(pauses) - holds} turn ends: a budget of {budget:g} "
            f"needs {np.ceil(1 / budget):.0f} such pauses or more, and an end"
        )
    sweep = Sweep.of(
        pauses, [min_silence_s] if min_silence_s else MIN_SILENCES_S, [timeout_s] if timeout_s else TIMEOUTS_S
    )
    every = np.arange(len(pauses))
    cut_offs, waits = sweep.outcomes(every)
    if (best := sweep.best(budget, every)) is None:
        raise InputError(
            f"no setting cuts off fewer than {cut_offs.min():.3f} of these pauses: raise the budget"
        )
    return Tuned(sweep.policies[best], float(cut_offs[best]), float(waits[best]), holds)
