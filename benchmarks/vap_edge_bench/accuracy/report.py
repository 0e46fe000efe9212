"""The accuracy figures of one system on one group of cases. `--json` prints these structs as they are."""

from collections.abc import Iterator

import msgspec

from vap_edge_bench.accuracy.events import Task
from vap_edge_bench.accuracy.statistics import Estimate


class TaskScore(msgspec.Struct):
    events: int
    auc: Estimate
    f1: Estimate
    """Weighted. Each half of the events is judged with the threshold that was best on the other."""
    majority_f1: float


class CurvePoint(msgspec.Struct):
    """The shortest mean waits with at most `cut_offs`, each tuned on these same pauses."""

    cut_offs: float
    wait_s: Estimate | None
    timeout_wait_s: Estimate | None


class TurnEnds(msgspec.Struct):
    ends: int
    holds: int
    auc: Estimate | None
    curve: list[CurvePoint]


class AsConfigured(msgspec.Struct):
    """From the pipeline's own `take_turn` events, on recordings of a single turn."""

    recordings: int
    taken_in_2_s: Estimate
    taken_early: Estimate
    mean_wait_s: Estimate


class Interruptions(msgspec.Struct):
    events: int
    right: int
    accuracy: Estimate
    median_duck_s: float | None
    median_yield_s: float | None


class Site(msgspec.Struct):
    """What the config's thresholds do to visits that label themselves."""

    cut_offs: Estimate
    mean_wait_s: Estimate


class Report(msgspec.Struct):
    system: str
    group: str
    recordings: int
    voice_auc: Estimate | None
    tasks: dict[Task, TaskScore]
    turn_ends: TurnEnds | None
    as_configured: AsConfigured | None
    interruptions: Interruptions | None
    with_words: bool = False
    site: Site | None = None


def _rows(report: Report) -> Iterator[tuple[str, object]]:
    if report.voice_auc:
        yield "voice activity, AUC", report.voice_auc
    for task, score in report.tasks.items():
        figures = f"AUC {score.auc}, F1 {score.f1}, majority {score.majority_f1:.3f}"
        yield f"{task.replace('_', ' ')} ({score.events})", figures
    if ends := report.turn_ends:
        yield f"{ends.ends} turn ends against {ends.holds} pauses, AUC", ends.auc or "none"
        for point in ends.curve:
            waits = (
                f"{point.wait_s or 'out of reach'}; timeout alone {point.timeout_wait_s or 'out of reach'}"
            )
            yield f"mean wait at {point.cut_offs:.0%} cut-offs, s", waits
    if taken := report.as_configured:
        yield "as configured: taken within 2 s", taken.taken_in_2_s
        yield "as configured: taken early", taken.taken_early
        yield "as configured: mean wait, s", taken.mean_wait_s
    if site := report.site:
        yield "as configured: share of pauses cut off", site.cut_offs
        yield "as configured: mean wait, s", site.mean_wait_s
    if calls := report.interruptions:
        yield "interruption or backchannel", f"{calls.right} of {calls.events} right, {calls.accuracy}"
        yield "median duck; yield_turn, s", f"{calls.median_duck_s}; {calls.median_yield_s}"


def table(report: Report) -> str:
    lines = [f"  {name:<42}{value}" for name, value in _rows(report)] or [
        "  nothing to score in these labels"
    ]
    words = " with words" * report.with_words
    return "\n".join([f"{report.system}{words} on {report.group}, {report.recordings} recording(s)", *lines])
