"""Calibrates a trained bundle's decision thresholds on the `select` pauses, at real callers' lengths."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vap_edge.config import Config
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import Pause, caller_pause_outlasts
from vap_edge.model.bundle import load_bundle
from vap_edge_bench.accuracy.cutoffs import Sweep, trace_pauses
from vap_edge_bench.accuracy.traces import Tracer
from vap_edge_bench.lobby.material import Material, with_hiss

# The predictor is taught to give true chances, so most thresholds are the same for any run.
_FIXED = {
    "vad_on_threshold": 0.6,
    "min_speech_s": 0.04,
    "sure_threshold": 0.8,
    "min_silence_s": 0.28,
    "timeout_s": 1.92,
    "prepare_threshold": 0.6,
    "hold_threshold": 0.45,
    "brief_answer_odds": 6.0,
    "backchannel_threshold": 1.0,  # never: on real calls they foresee a backchannel no better than chance
    "min_interruption_s": 0.32,
    "max_backchannel_s": 1.0,
    "yield_threshold": 0.0,
    "user_backchannel_threshold": 0.1,
    "short_claim_threshold": 0.5,
    "resume_silence_s": 0.44,
    "coast_s": 0.2,
}
_CUT_OFFS = {"lite": 0.08, "mimi": 0.07}


def _endless_holds(data: Path) -> Iterator[Conversation]:
    """Each mid-turn pause, left silent. People who read out orders pause more briefly than visitors do."""
    material = Material(data, "select")
    for path, start_s in material.pauses(ends_turn=False):
        audio = with_hiss(material.left_silent(path, start_s))[:, None]
        yield Conversation("select", path.stem, [Pause(start_s, np.inf, ends_turn=False)], audio)


def calibrate_thresholds(bundle: Path, data: Path) -> dict[str, float]:
    budget = _CUT_OFFS[load_bundle(bundle).manifest.name]
    tracer = Tracer(Config(model=str(bundle.resolve()), decisions=_FIXED))
    cases = tqdm(_endless_holds(data), "thresholds", unit=" pauses", disable=None)
    holds = [hold for case in cases for hold in trace_pauses(case, tracer(case), tracer.settings)]
    sweep = Sweep.of(holds, [_FIXED["min_silence_s"]], [_FIXED["timeout_s"]])
    cut_offs = caller_pause_outlasts(sweep.speaks_s).mean(axis=1)
    # Between the sweep's own steps. Cut-offs fall as the threshold rises.
    take = np.interp(-budget, -cut_offs, [policy.take_threshold for policy in sweep.policies])
    return _FIXED | {"take_threshold": round(float(take), 3)}
