"""The four VAP tasks: where their events lie in two speakers' activity, and what the model said there."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from vap_edge.labels.annotations import ActivityGrid, runs
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_bench.accuracy.traces import Trace

Task = Literal["shift_or_hold", "shift_prediction", "backchannel_prediction", "short_or_long"]

_SECOND = LABEL_RATE_HZ
_CONTEXT = 3 * _SECOND
_LEAD_S = 0.5


class Event(NamedTuple):
    task: Task
    positive: bool
    speaker: int
    """Whose probability is read."""
    start_s: float
    end_s: float

    def is_revised(self, trace: Trace) -> bool:
        return trace.with_words and self.task == "shift_or_hold"

    def is_scored(self, trace: Trace) -> bool:
        """Only the user's words are read, so with words only the user's pauses are shifts or holds."""
        return self.speaker == 1 or not self.is_revised(trace)

    def score(self, trace: Trace) -> float:
        pairs = trace.p_next if self.task.startswith("shift") else trace.p_backchannel
        if pairs is None:
            return np.nan
        chances = trace.shift if self.is_revised(trace) else pairs[:, self.speaker]
        # The hops that end inside the region, or the nearest where none does.
        first, last = (int(t_s / trace.hop_s + 1e-6) for t_s in (self.start_s, self.end_s))
        region = chances[first:last] if first < min(last, len(pairs)) else chances[trace.hop_at(self.end_s)]
        return float(region.mean())


def _silences(activity: ActivityGrid) -> Iterator[tuple[int, int, int, int]]:
    """Mutual silences with one speaker just before and one just after: start, end and those two."""
    for start, end in runs(activity.sum(axis=1) == 0):
        if start and end < len(activity) and activity[start - 1].sum() == activity[end].sum() == 1:
            yield start, end, int(activity[start - 1, 1]), int(activity[end, 1])


def _around_silences(activity: ActivityGrid) -> Iterator[Event]:
    silences = list(_silences(activity))
    floor = activity.copy()
    for start, end, before, after in silences:
        floor[start:end, before] = before == after  # a speaker's own pauses count as speech
    alone = floor & ~floor[:, ::-1]
    for start, end, before, after in silences:
        clear = (
            alone[start - _SECOND : start, before].all()
            and alone[end : end + _SECOND, after].sum() == _SECOND
        )
        if start < _CONTEXT or end - start < 0.15 * _SECOND or not clear:
            continue
        start_s, end_s = start / _SECOND, end / _SECOND
        yield Event("shift_or_hold", before != after, 1 - before, start_s + 0.05, start_s + 0.15)
        if before != after:
            yield Event("shift_prediction", True, after, start_s - _LEAD_S, start_s)
            yield Event("short_or_long", False, after, end_s, end_s + 0.2)


def _around_backchannels(activity: ActivityGrid) -> Iterator[Event]:
    for speaker, own in enumerate(activity.T):
        for start, end in runs(own):
            if start < _CONTEXT or end - start > _SECOND or end + 2 * _SECOND > len(own):
                continue
            isolated = not (own[start - _SECOND : start].any() or own[end : end + 2 * _SECOND].any())
            if isolated and activity[start - _SECOND : start, 1 - speaker].any():
                start_s = start / _SECOND
                yield Event("backchannel_prediction", True, speaker, start_s - _LEAD_S, start_s)
                yield Event("short_or_long", True, speaker, start_s, start_s + 0.2)


def _plain_speech(activity: ActivityGrid) -> list[tuple[int, float]]:
    """Half seconds of one speaker's speech, 2 s from any of the listener's: that listener, and the start."""
    lead, margin = round(_LEAD_S * _SECOND), 2 * _SECOND
    return [
        (1 - speaker, start / _SECOND)
        for start in range(_CONTEXT, len(activity) - lead - margin, lead)
        for speaker in (0, 1)
        if activity[start : start + lead, speaker].all()
        and not activity[start - margin : start + lead + margin, 1 - speaker].any()
    ]


def find_events(activity: ActivityGrid) -> list[Event]:
    """From [frames, 2] on the label grid. The prediction tasks get as many negatives as positives."""
    events = [*_around_silences(activity), *_around_backchannels(activity)]
    plain = _plain_speech(activity)
    rng = np.random.default_rng(0)
    for task in ("shift_prediction", "backchannel_prediction"):
        for index in rng.permutation(len(plain))[: sum(event.task == task for event in events)]:
            listener, start_s = plain[index]
            events.append(Event(task, False, listener, start_s, start_s + _LEAD_S))
    return events
