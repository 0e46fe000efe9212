"""Finds the end-of-turn thresholds that meet a budget of false cut-offs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vap_edge.errors import InputError
from vap_edge_bench.accuracy.cases import Case
from vap_edge_bench.accuracy.cutoffs import TIMEOUTS_S, Policy, Sweep
from vap_edge_bench.accuracy.scoring import System, tally


class Tuned(NamedTuple):
    policy: Policy
    cut_offs: float
    wait_s: float
    holds: int


def tune(system: System, cases: Iterable[Case], budget: float, timeout_s: float | None = None) -> Tuned:
    """The shortest mean wait within the budget. The timeout is tuned too, unless it is given."""
    (pooled,) = tally([system], (replace(case, group="") for case in cases)).values()
    _, pauses = pooled.swept_pauses()
    holds = sum(not pause.ends_turn for pause in pauses)
    if holds * budget < 1 or holds == len(pauses):
        raise InputError(
            f"there are {holds} mid-turn pauses and {len(pauses) - holds} turn ends: a budget of {budget:g} "
            f"needs {np.ceil(1 / budget):.0f} such pauses or more, and an end"
        )
    sweep = Sweep.of(pauses, True, TIMEOUTS_S if timeout_s is None else [timeout_s])
    every = np.arange(len(pauses))
    cut_offs, waits = sweep.outcomes(every)
    if (best := sweep.best(budget, every)) is None:
        raise InputError(
            f"no setting cuts off fewer than {cut_offs.min():.3f} of these pauses: raise the budget"
        )
    return Tuned(sweep.policies[best], float(cut_offs[best]), float(waits[best]), holds)
