"""Timing `Pipeline.push`, a block at a time."""

import time

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.pipeline import Pipeline
from vap_edge_bench.latency.report import Spread, Steps


def measure(pipeline: Pipeline, audio: Samples, *, paced: bool, passes: int = 1) -> Steps:
    """Paced, each block waits until a microphone would have given it, and caches go cold meanwhile."""
    step_s: list[float] = []
    lateness_s: list[float] = []
    for _ in range(passes):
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
                step_s.append(work_s)
                lateness_s.append(finished - due if paced else work_s)
                work_s = 0.0
    return Steps(
        hops=len(step_s),
        step=Spread.of(step_s),
        real_time_factor=round(float(np.mean(step_s)) / pipeline.hop_s, 6),
        missed_deadlines=sum(late > pipeline.hop_s for late in lateness_s),
    )
