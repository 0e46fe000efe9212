"""The time that the pipeline takes over each hop."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.pipeline import Pipeline
from vap_edge.tools.timing import timed_hops
from vap_edge_bench.latency.report import Spread, Steps, histogram


def measure(pipeline: Pipeline, audio: Samples, *, paced: bool, passes: int = 1) -> Steps:
    hops = [hop for _ in range(passes) for hop in timed_hops(pipeline, audio, paced=paced)]
    step_s = [hop.step_s for hop in hops]
    missed = [hop for hop in hops if hop.lateness_s > pipeline.hop_s]
    return Steps(
        hops=len(hops),
        step=Spread.of(step_s),
        step_histogram=histogram(step_s),
        real_time_factor=round(float(np.mean(step_s)) / pipeline.hop_s, 6),
        missed_deadlines=len(missed),
        missed_by_scheduler=sum(hop.lateness_s - hop.scheduler_s <= pipeline.hop_s for hop in missed),
        worst_scheduler_ms=round(1000 * max(hop.scheduler_s for hop in hops), 1),
    )
