"""Turns traces into accuracy figures."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from vap_edge.config.decisions import DecisionSettings
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import APPENDED_S
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_bench.accuracy.cutoffs import MAX_SWEPT_PAUSES, PauseTrace, Sweep, trace_pauses
from vap_edge_bench.accuracy.events import Task, find_events
from vap_edge_bench.accuracy.interruptions import Overlap, score_overlaps
from vap_edge_bench.accuracy.report import (
    AsConfigured,
    CurvePoint,
    Interruptions,
    Report,
    TaskScore,
    TurnEnds,
)
from vap_edge_bench.accuracy.statistics import (
    Estimate,
    Flags,
    Floats,
    Indices,
    auc,
    estimate,
    mean_estimate,
    weighted_f1,
)
from vap_edge_bench.accuracy.traces import Trace

BUDGETS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
_PROMPT_S = 2.0


def _auc(scores: Floats, positive: Flags, recordings: Indices) -> Estimate | None:
    if np.isnan(auc(scores, positive)) or np.isnan(scores).any():
        return None
    return estimate(lambda chosen: auc(scores[chosen], positive[chosen]), recordings)


def _task(rows: list[tuple[int, float, bool]]) -> TaskScore | None:
    recordings, scores, positive = map(np.array, zip(*rows, strict=True))
    if (area := _auc(scores, positive, recordings)) is None:
        return None
    predicted = np.zeros_like(positive)
    first = np.arange(len(rows)) < len(rows) // 2
    for tuned, judged in ((first, ~first), (~first, first)):
        candidates = [*np.quantile(scores[tuned], np.linspace(0, 1, 101)), np.inf]
        f1s = [weighted_f1(scores[tuned] >= candidate, positive[tuned]) for candidate in candidates]
        predicted[judged] = scores[judged] >= candidates[np.argmax(f1s)]
    f1 = estimate(lambda chosen: weighted_f1(predicted[chosen], positive[chosen]), recordings)
    return TaskScore(
        len(rows), area, f1, weighted_f1(np.full_like(positive, positive.mean() > 0.5), positive)
    )


def _wait(sweep: Sweep, budget: float, recordings: Indices) -> Estimate | None:
    if (best := sweep.best(budget, np.arange(len(recordings)))) is None:
        return None
    return mean_estimate(
        sweep.policy_speaks_s(best)[sweep.ends_turn].astype(float), recordings[sweep.ends_turn]
    )


def _median(delays: list[float | None]) -> float | None:
    came = [delay for delay in delays if delay is not None]
    return round(float(np.median(came)), 3) if came else None


@dataclass
class Tally:
    """Keeps what the figures need from each case, so that its audio can go. Rows begin with the recording."""

    recordings: int = 0
    with_words: bool = False
    voice: list[tuple[Floats, Flags]] = field(default_factory=list)
    events: dict[Task, list[tuple[int, float, bool]]] = field(default_factory=lambda: defaultdict(list))
    pauses: list[tuple[int, PauseTrace]] = field(default_factory=list)
    turns: list[tuple[bool, float | None]] = field(default_factory=list)
    overlaps: list[tuple[int, Overlap]] = field(default_factory=list)

    def add(self, case: Conversation, trace: Trace, settings: DecisionSettings) -> None:
        self.recordings += 1
        self.with_words |= trace.with_words
        if not len(trace.vad):
            return
        pauses = list(trace_pauses(case, trace, settings))
        self.pauses += [(self.recordings, pause) for pause in pauses]
        ends = [(pause, seen) for pause, seen in zip(case.pauses, pauses, strict=True) if pause.ends_turn]
        if trace.events is not None and len(ends) == 1 and case.activity is None:
            self.turns.append(
                (trace.first("take_turn", 0, ends[0][0].start_s) is not None, ends[0][1].taken_s)
            )
        if case.activity is None:
            return
        if case.audio is not None:
            middles = ((np.arange(len(trace.vad)) + 0.5) * trace.hop_s * LABEL_RATE_HZ).astype(int)
            labelled = middles < len(case.activity)
            self.voice.append((trace.vad[labelled], case.activity[middles[labelled], 0]))
        for event in find_events(case.activity):
            if event.is_scored(trace):
                self.events[event.task].append((self.recordings, event.score(trace), event.positive))
        if trace.events is not None:
            self.overlaps += [(self.recordings, overlap) for overlap in score_overlaps(case.activity, trace)]

    def swept_pauses(self) -> tuple[Indices, list[PauseTrace]]:
        """All of them, or an even sample of very many."""
        rows = self.pauses[:: len(self.pauses) // MAX_SWEPT_PAUSES + 1]
        return np.array([recording for recording, _ in rows]), [pause for _, pause in rows]

    def _voice_auc(self) -> Estimate | None:
        if not self.voice:
            return None
        recordings = np.concatenate([np.full(len(vad), index) for index, (vad, _) in enumerate(self.voice)])
        vad, speech = (np.concatenate(column) for column in zip(*self.voice, strict=True))
        every = len(vad) // 100_000 + 1  # more frames would slow the bootstrap and not narrow it
        return _auc(vad[::every], speech[::every], recordings[::every])

    def _turn_ends(self) -> TurnEnds | None:
        rows = ((recording, pause.score, pause.ends_turn) for recording, pause in self.pauses)
        recordings, scores, ends_turn = np.array([*rows]).reshape(-1, 3).T
        if not 0 < ends_turn.sum() < len(ends_turn):
            return None
        swept, pauses = self.swept_pauses()
        model, timeout = Sweep.of(pauses), Sweep.of(pauses, min_silences_s=())
        curve = [
            CurvePoint(budget, _wait(model, budget, swept), _wait(timeout, budget, swept))
            for budget in BUDGETS
        ]
        area = _auc(scores, ends_turn > 0, recordings.astype(np.intp))
        return TurnEnds(int(ends_turn.sum()), int((1 - ends_turn).sum()), area, curve)

    def _as_configured(self) -> AsConfigured | None:
        if not self.turns:
            return None
        early = np.array([early for early, _ in self.turns], float)
        wait_s = np.array([APPENDED_S if wait is None else wait for _, wait in self.turns])
        each = np.arange(len(early))
        return AsConfigured(
            len(each),
            mean_estimate(1.0 * (wait_s <= _PROMPT_S), each),
            mean_estimate(early, each),
            mean_estimate(wait_s, each),
        )

    def _interruptions(self) -> Interruptions | None:
        if not self.overlaps:
            return None
        recordings, overlaps = np.array([row[0] for row in self.overlaps]), [row[1] for row in self.overlaps]
        right = np.array(
            [overlap.takes_floor == (overlap.yield_s is not None) for overlap in overlaps], float
        )
        duck_s = _median([overlap.duck_s for overlap in overlaps])
        yield_s = _median([overlap.yield_s for overlap in overlaps if overlap.takes_floor])
        return Interruptions(len(right), int(right.sum()), mean_estimate(right, recordings), duck_s, yield_s)

    def report(self, system: str, group: str) -> Report:
        tasks = {task: score for task, rows in sorted(self.events.items()) if (score := _task(rows))}
        parts = self._turn_ends(), self._as_configured(), self._interruptions()
        return Report(system, group, self.recordings, self._voice_auc(), tasks, *parts, self.with_words)
