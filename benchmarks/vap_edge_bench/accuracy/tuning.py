"""Finds the end-of-turn thresholds that meet a budget of false cut-offs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vap_edge.errors import InputError
from vap_edge_bench.accuracy.cutoffs import Policy, Sweep
from vap_edge_bench.accuracy.statistics import Estimate, mean_estimate, share_estimate
from vap_edge_bench.accuracy.tally import Tally


class Tuned(NamedTuple):
    policy: Policy
    cut_offs: Estimate
    wait_s: Estimate
    holds: int

    def __str__(self) -> str:
        cut_offs, wait_s = self.cut_offs, self.wait_s
        return (
            f"cuts off {cut_offs.value:.1%} ({cut_offs.low:.1%} to {cut_offs.high:.1%}) "
            f"of {self.holds} pauses; mean wait {wait_s.value:.2f} s ({wait_s.low:.2f} to {wait_s.high:.2f})"
        )


def tune(
    tally: Tally, budget: float, min_silences_s: Sequence[float], timeouts_s: Sequence[float]
) -> Tuned | None:
    """On labelled pauses: the shortest mean wait within the budget, if any is."""
    recordings, pauses = tally.swept_pauses()
    holds = sum(not pause.ends_turn for pause in pauses)
    if holds * budget < 1 or holds == len(pauses):
        raise InputError(
            f"there are {holds} mid-turn pauses and {len(pauses) - holds} turn ends: a budget of {budget:g} "
            f"needs {np.ceil(1 / budget):.0f} such pauses or more, and an end"
        )
    sweep = Sweep.of(pauses, min_silences_s, timeouts_s)
    if (best := sweep.best(budget, np.arange(len(pauses)))) is None:
        return None
    speaks_s, ends = sweep.policy_speaks_s(best), sweep.ends_turn
    cut_offs = share_estimate(float((speaks_s < sweep.length_s)[~ends].mean()), holds)
    return Tuned(
        sweep.policies[best], cut_offs, mean_estimate(speaks_s[ends].astype(float), recordings[ends]), holds
    )
