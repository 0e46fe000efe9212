"""Calibrates a trained bundle's decision thresholds on the `select` pauses, at real callers' lengths."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vap_edge.config import Config
from vap_edge.labels.conversation import SAMPLE_RATE, Conversation
from vap_edge.labels.pauses import MIN_PAUSE_S, Pause, append_silence, caller_pause_outlasts
from vap_edge.labels.readers import from_pause_table
from vap_edge_bench.accuracy.cutoffs import PauseTrace, Sweep, trace_pauses
from vap_edge_bench.accuracy.traces import Tracer

# The predictor is taught to give true chances, so most thresholds are the same for any run.
_FIXED = {
    "sure_threshold": 0.8,
    "min_silence_s": 0.4,
    "timeout_s": 2.2,
    "prepare_threshold": 0.6,
    "hold_threshold": 0.5,
    "min_interruption_s": 0.32,
    "max_backchannel_s": 1.0,
    "yield_threshold": 0.0,
    "user_backchannel_threshold": 0.1,
    "short_claim_threshold": 0.5,
    "resume_silence_s": 0.44,
}
_CUT_OFFS = 0.08
_NODDED_HOLDS = 0.3


def _endless_holds(table: Path) -> Iterator[Conversation]:
    """Each mid-turn pause, left silent. People who read out orders pause more briefly than visitors do."""
    for recording in from_pause_table(table, "select"):
        assert recording.audio is not None
        for start_s in (pause.start_s for pause in recording.pauses if not pause.ends_turn):
            speech = recording.audio[: round((start_s + MIN_PAUSE_S) * SAMPLE_RATE)]
            audio = append_silence(speech, SAMPLE_RATE)
            yield replace(recording, audio=audio, pauses=[Pause(start_s, np.inf, ends_turn=False)])


def calibrate_thresholds(bundle: Path, table: Path) -> dict[str, float]:
    tracer = Tracer(Config(model=str(bundle.resolve()), decisions=_FIXED))
    holds, nods = list[PauseTrace](), []
    for case in tqdm(_endless_holds(table), "thresholds", unit=" pauses", disable=None):
        trace = tracer(case)
        holds += trace_pauses(case, trace, tracer.settings)
        assert trace.p_backchannel is not None
        nods.append(trace.p_backchannel[trace.hop_at(case.pauses[0].start_s + MIN_PAUSE_S), 1])
    sweep = Sweep.of(holds, [_FIXED["min_silence_s"]], [_FIXED["timeout_s"]])
    cut_offs = caller_pause_outlasts(sweep.speaks_s).mean(axis=1)
    # Between the sweep's own steps. Cut-offs fall as the threshold rises.
    take = np.interp(-_CUT_OFFS, -cut_offs, [policy.take_threshold for policy in sweep.policies])
    found = {"take_threshold": take, "backchannel_threshold": np.quantile(nods, 1 - _NODDED_HOLDS)}
    return _FIXED | {name: float(f"{value:.3g}") for name, value in found.items()}
