"""What other thresholds would have done at a site."""

import math
from collections.abc import Sequence

import numpy as np

from vap_edge.errors import InputError
from vap_edge.labels.pauses import APPENDED_S, MIN_PAUSE_S, caller_pause_outlasts
from vap_edge.turns.pauses import WatchedPause
from vap_edge_bench.accuracy.cutoffs import MAX_SWEPT_PAUSES, PauseTrace, Policy, Sweep, best_within
from vap_edge_bench.accuracy.statistics import Indices, estimate, share_estimate
from vap_edge_bench.accuracy.tuning import Tuned
from vap_edge_bench.site.lengths import Array, Lengths, log_odds
from vap_edge_bench.site.visits import Visits

# Fewer cut-offs than this, at the budget, say nothing of their rate.
_LEAST_CUT_OFFS, _LEAST_ENDS = 2, 10
_LEAST_TO_FOLLOW = 5


def _shifts(pauses: Sequence[WatchedPause], ages_s: Array, hop_s: float) -> Array:
    """[pauses, hops]. Past the silence that a pause really had, its log odds move as the others' did."""
    odds = np.full((len(pauses), len(ages_s)), np.nan)
    for row, pause in zip(odds, pauses, strict=True):
        first = min(round(pause.first_s / hop_s), len(ages_s))
        heard = pause.shift[: max(round((pause.silent_s - pause.first_s) / hop_s), 1)][: len(ages_s) - first]
        row[:first], row[first : first + len(heard)] = log_odds(np.zeros(1)), log_odds(np.array(heard))
    # Where too few pauses lasted so long, the odds rise as a caller's going on becomes less likely.
    usual_moves = -np.diff(np.log(caller_pause_outlasts(ages_s) + 0.01))
    for hop, usual in enumerate(usual_moves, 1):
        known = ~np.isnan(odds[:, hop])
        moves = odds[known, hop] - odds[known, hop - 1]
        odds[~known, hop] = odds[~known, hop - 1] + (
            np.median(moves) if len(moves) >= _LEAST_TO_FOLLOW else usual
        )
    return 1 / (1 + np.exp(-odds))


class SiteSweep:
    """It refuses visits that are too few to judge that `budget` of cut-offs."""

    def __init__(self, visits: Visits, budget: float) -> None:
        hop_s = self._hop_s = visits.hop_s
        self._least_s = max([MIN_PAUSE_S, *(pause.first_s for pause in visits.pauses)])
        pauses = [pause for pause in visits.pauses if pause.watched_s > self._least_s]
        self.pauses = pauses[:: len(pauses) // MAX_SWEPT_PAUSES + 1]
        self.holds = sum(pause.mid_turn_count for pause in self.pauses)
        self.ends = sum(not pause.is_mid_turn for pause in self.pauses)
        self._check_enough(budget)
        ages_s = np.arange(math.ceil(APPENDED_S / hop_s) + 1, dtype=np.float64) * hop_s
        lengths = Lengths(self.pauses, hop_s, self._least_s)
        self._cut_off, self._mid_turn = lengths.cut_off_by(ages_s), lengths.mid_turn_chances()
        self._likely_holds = self._mid_turn.sum() + sum(pause.brief for pause in self.pauses)
        self._traces = [
            PauseTrace(
                not pause.is_mid_turn, pause.watched_s, pause.shift[0], pause.taken_s, ages_s, ages_s, shift
            )
            for pause, shift in zip(self.pauses, _shifts(self.pauses, ages_s, hop_s), strict=True)
        ]

    def can_judge(self, budget: float) -> bool:
        return self.holds * budget >= _LEAST_CUT_OFFS

    def _check_enough(self, budget: float) -> None:
        if not self.can_judge(budget) or self.ends < _LEAST_ENDS:
            needed = math.ceil(_LEAST_CUT_OFFS / budget)
            turns = max((needed - self.holds) * (self.ends + 1) / (self.holds + 1), _LEAST_ENDS - self.ends)
            raise InputError(
                f"there are {self.holds} mid-turn pauses and {self.ends} turn ends: a budget of {budget:g} "
                f"needs {needed} and {_LEAST_ENDS}, so record about {math.ceil(turns)} more turns"
            )

    def _outcomes(self, speaks_s: Array) -> tuple[Array, Array]:
        """[..., pauses] -> the share of cut-offs, and the mean wait."""
        hops = np.rint(speaks_s / self._hop_s).astype(np.intp)
        cut_offs = self._cut_off[hops, np.arange(len(self.pauses))].sum(axis=-1) / self._likely_holds
        return cut_offs, speaks_s @ (1 - self._mid_turn) / (1 - self._mid_turn).sum()

    def _with_intervals(self, policy: Policy, speaks_s: Array) -> Tuned:
        cut_offs, _ = self._outcomes(speaks_s)
        ends = 1 - self._mid_turn

        def wait_s(chosen: Indices) -> float:
            return float(speaks_s[chosen] @ ends[chosen] / max(ends[chosen].sum(), 1e-9))

        wait = estimate(wait_s, np.zeros(len(ends), int))
        return Tuned(policy, share_estimate(float(cut_offs), self.holds), wait, self.holds)

    def best(
        self, budgets: Sequence[float], min_silences_s: Sequence[float], timeouts_s: Sequence[float]
    ) -> list[Tuned | None]:
        """For each budget, the shortest wait within it. No wait is shorter than the pauses that are known."""
        silences_s, timeouts_s = (
            sorted({max(seconds, self._least_s) for seconds in each}) for each in (min_silences_s, timeouts_s)
        )
        sweep = Sweep.of(self._traces, silences_s, timeouts_s)
        rows = [
            self._outcomes(np.minimum(each, sweep.by_timeout_s, dtype=float)) for each in sweep.by_model_s
        ]
        cut_offs, waits = (np.ravel(column) for column in zip(*rows, strict=True))
        return [
            None
            if index is None
            else self._with_intervals(sweep.policies[index], sweep.policy_speaks_s(index).astype(float))
            for index in (best_within(budget, cut_offs, waits) for budget in budgets)
        ]

    def outcome_of(self, policy: Policy) -> Tuned:
        sweep = Sweep.of(self._traces, [policy.min_silence_s], [policy.timeout_s], [policy.take_threshold])
        return self._with_intervals(policy, sweep.policy_speaks_s(0).astype(float))
