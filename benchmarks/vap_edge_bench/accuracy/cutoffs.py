"""False cut-offs against wait: what every choice of the end-of-turn thresholds would have done."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.config.decisions import DecisionSettings
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import APPENDED_S, MIN_PAUSE_S
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge.turns.take_turn import TakeRule
from vap_edge.turns.voice import Voice
from vap_edge_bench.accuracy.statistics import Indices
from vap_edge_bench.accuracy.traces import Trace

MIN_SILENCES_S = (0.08, 0.16, 0.24, 0.32, 0.4, 0.48, 0.6, 0.8)
TIMEOUTS_S = tuple(ms / 1000 for ms in (*range(80, 1000, 40), *range(1000, 2801, 120)))
MAX_SWEPT_PAUSES = 4000  # a sweep tries each policy on each pause
_THRESHOLDS = (*(percent / 100 for percent in range(2, 100, 2)), 0.99, 0.995)


class Policy(NamedTuple):
    """The three decision settings of the same names."""

    min_silence_s: float
    take_threshold: float
    timeout_s: float


class PauseTrace(NamedTuple):
    """One pause, hop by hop from its start."""

    ends_turn: bool
    length_s: float
    score: float
    """The model's chance of a shift, 200 ms in."""
    taken_s: float | None
    """When the pipeline, as it was configured, took the turn."""
    elapsed_s: NDArray[np.float64]
    silence_s: NDArray[np.float64]
    shift: NDArray[np.float64]


def trace_pauses(case: Conversation, trace: Trace, settings: DecisionSettings) -> Iterator[PauseTrace]:
    voice = Voice.of_user(settings, trace.hop_s)
    silence_s, heard = np.zeros(len(trace.vad)), False
    background = set(trace.background)
    for hop, vad in enumerate(map(float, trace.vad)):
        voice.update(0.0 if hop in background else vad)
        heard |= voice.sure
        silence_s[hop] = voice.silence_s * heard
    for pause in case.pauses:
        first = int(pause.start_s / trace.hop_s + 1e-6)
        hops = np.arange(first, min(first + round(APPENDED_S / trace.hop_s), len(silence_s)))
        elapsed_s = (hops + 1) * trace.hop_s - pause.start_s
        silence, shift = silence_s[hops], trace.shift[hops]
        scored_s = pause.start_s + MIN_PAUSE_S
        if case.activity is not None and pause.ends_turn:
            # Once someone has spoken the model knows the answer, so from there only the timeout counts.
            after = case.activity[round(pause.start_s * LABEL_RATE_HZ) :][: round(APPENDED_S * LABEL_RATE_HZ)]
            spoken_s = after.any(axis=1).argmax() / LABEL_RATE_HZ if after.any() else np.inf
            shift = np.where(elapsed_s <= spoken_s, shift, 0)
            silence = np.where(elapsed_s <= pause.end_s - pause.start_s, silence, elapsed_s)
            scored_s = min(scored_s, pause.start_s + spoken_s)
        length_s = min(pause.end_s - pause.start_s, APPENDED_S)
        taken_s = trace.first("take_turn", pause.start_s, pause.start_s + length_s)
        yield PauseTrace(
            pause.ends_turn, length_s, trace.shift[trace.hop_at(scored_s)], taken_s, elapsed_s, silence, shift
        )


@dataclass(frozen=True)
class Sweep:
    """When each policy would have spoken in each pause, up to `APPENDED_S`."""

    policies: list[Policy]
    by_model_s: NDArray[np.float16]
    """[pairs of a silence and a threshold, pauses]"""
    by_timeout_s: NDArray[np.float16]
    """[timeouts, pauses]. There is a policy for each pair and timeout, and it speaks at the sooner."""
    ends_turn: NDArray[np.bool_]
    length_s: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        pauses: Sequence[PauseTrace],
        min_silences_s: Sequence[float] = MIN_SILENCES_S,
        timeouts_s: Sequence[float] = TIMEOUTS_S,
        thresholds: Sequence[float] = _THRESHOLDS,
    ) -> "Sweep":
        """With no `min_silences_s`, the policies are plain timeouts."""

        def when(pause: PauseTrace, due: NDArray[np.bool_]) -> NDArray[np.float64]:
            """[..., hops] -> [...]"""
            return np.where(due, pause.elapsed_s, APPENDED_S).min(axis=-1, initial=APPENDED_S)

        pairs = [*itertools.product(min_silences_s, thresholds), (APPENDED_S, 1.0)]  # the last never fires
        silences_s, chances = np.array(pairs).T[..., None]
        rule = TakeRule(silences_s, chances, np.array(timeouts_s)[:, None])
        by_model = [when(pause, rule.by_model(pause.silence_s, pause.shift)) for pause in pauses]
        by_timeout = [when(pause, rule.by_timeout(pause.silence_s)) for pause in pauses]
        return cls(
            [Policy(*pair, timeout) for pair in pairs for timeout in timeouts_s],
            np.array(by_model, np.float16).T,
            np.array(by_timeout, np.float16).T,
            np.array([pause.ends_turn for pause in pauses]),
            np.array([pause.length_s for pause in pauses], np.float32),
        )

    @property
    def speaks_s(self) -> NDArray[np.float16]:
        """[policies, pauses], which is large for a whole sweep."""
        return np.minimum(self.by_model_s[:, None], self.by_timeout_s).reshape(len(self.policies), -1)

    def policy_speaks_s(self, policy: int) -> NDArray[np.float16]:
        pair, timeout = divmod(policy, len(self.by_timeout_s))
        return np.minimum(self.by_model_s[pair], self.by_timeout_s[timeout])

    def outcomes(self, pauses: Indices) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each policy's share of false cut-offs, and its mean wait after a real end."""
        ends, holds = pauses[self.ends_turn[pauses]], pauses[~self.ends_turn[pauses]]
        cut_offs, waits = [], []
        for by_model_s in self.by_model_s:
            speaks_s = np.minimum(by_model_s, self.by_timeout_s, dtype=np.float32)
            cut_offs.append((speaks_s[:, holds] < self.length_s[holds]).sum(axis=1))
            waits.append(speaks_s[:, ends].sum(axis=1, dtype=float))
        return np.ravel(cut_offs) / max(len(holds), 1), np.ravel(waits) / max(len(ends), 1)

    def best(self, budget: float, pauses: Indices) -> int | None:
        return best_within(budget, *self.outcomes(pauses))


def best_within(budget: float, cut_offs: NDArray[np.float64], waits: NDArray[np.float64]) -> int | None:
    """The policy with the shortest wait among those within the budget of cut-offs."""
    # Among equals, the one that cuts off least.
    order = np.lexsort((cut_offs, np.where(cut_offs <= budget, waits.round(4), np.inf)))
    return int(order[0]) if cut_offs[order[0]] <= budget else None
