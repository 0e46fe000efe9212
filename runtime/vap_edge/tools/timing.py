"""Timing `Pipeline.push`, a block at a time, for `doctor` and the benchmarks."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from vap_edge.audio.samples import Samples
from vap_edge.pipeline import Pipeline


class Hop(NamedTuple):
    step_s: float
    """All the work of one hop: resampling, echo, the model and the decisions."""
    lateness_s: float
    """From when its audio was complete until it was finished."""


def timed_hops(pipeline: Pipeline, audio: Samples, *, paced: bool) -> Iterator[Hop]:
    """Paced, each block waits until a microphone would have given it, and caches go cold meanwhile."""
    pipeline.reset()
    position, work_s = 0, 0.0
    began = time.perf_counter()
    while (end := position + pipeline.samples_needed) <= len(audio):
        block, position = audio[position:end], end
        due = began + end / pipeline.sample_rate
        if paced:
            time.sleep(max(due - time.perf_counter(), 0))
        started = time.perf_counter()
        messages = pipeline.push(block)
        finished = time.perf_counter()
        work_s += finished - started
        if messages:
            yield Hop(work_s, finished - due if paced else work_s)
            work_s = 0.0
