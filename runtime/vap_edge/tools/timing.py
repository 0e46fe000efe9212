"""Timing `Pipeline.push`, a block at a time, for `doctor` and the benchmarks."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vap_edge.audio.samples import Samples
from vap_edge.pipeline import Pipeline


class Hop(NamedTuple):
    step_s: float
    """All the work of one hop: resampling, echo, the model and the decisions."""
    lateness_s: float
    """From when its audio was complete until it was finished."""
    scheduler_s: float
    """The part of that for which the system had not run us: late wake-ups, and turns given to others."""


def _queued_s() -> float:
    """How long this thread has been ready to run and has not been run, where the kernel counts that."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return 0.0


def timed_hops(pipeline: Pipeline, audio: Samples, *, paced: bool) -> Iterator[Hop]:
    """Paced, each block waits until a microphone would have given it, and caches go cold meanwhile."""
    pipeline.reset()
    position, work_s, held_up_s = 0, 0.0, 0.0
    began = finished = time.perf_counter()
    while (end := position + pipeline.samples_needed) <= len(audio):
        block, position = audio[position:end], end
        due = began + end / pipeline.sample_rate
        if finished <= due or not paced:  # otherwise this block inherits the delay of the last
            held_up_s = 0.0
        if paced:
            time.sleep(max(due - time.perf_counter(), 0))
        queued_s, started = _queued_s(), time.perf_counter()
        held_up_s += started - max(due, finished) if paced else 0.0
        messages = pipeline.push(block)
        finished = time.perf_counter()
        held_up_s += _queued_s() - queued_s
        work_s += finished - started
        if messages:
            yield Hop(work_s, finished - due if paced else work_s, held_up_s)
            work_s = 0.0
