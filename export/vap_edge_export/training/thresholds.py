"""Calibrates a trained bundle's decision thresholds on the `select` pauses, at real callers' lengths."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from vap_edge.config import Config
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import MIN_PAUSE_S, Pause, caller_pause_outlasts
from vap_edge.model.bundle import load_bundle
from vap_edge_bench.accuracy.cutoffs import PauseTrace, Sweep, trace_pauses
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
    "min_interruption_s": 0.32,
    "max_backchannel_s": 1.0,
    "yield_threshold": 0.0,
    "user_backchannel_threshold": 0.1,
    "short_claim_threshold": 0.5,
    "resume_silence_s": 0.44,
}
_CUT_OFFS = {"lite": 0.08, "mimi": 0.07}
_NODDED_HOLDS = 0.3


def _endless_holds(data: Path) -> Iterator[Conversation]:
    """Each mid-turn pause, left silent. People who read out orders pause more briefly than visitors do."""
    material = Material(data, "select")
    for path, start_s in material.pauses(ends_turn=False):
        audio = with_hiss(material.left_silent(path, start_s))[:, None]
        yield Conversation("select", path.stem, [Pause(start_s, np.inf, ends_turn=False)], audio)


def calibrate_thresholds(bundle: Path, data: Path) -> dict[str, float]:
    budget = _CUT_OFFS[load_bundle(bundle).manifest.name]
    tracer = Tracer(Config(model=str(bundle.resolve()), decisions=_FIXED))
    holds, nods = list[PauseTrace](), []
    for case in tqdm(_endless_holds(data), "thresholds", unit=" pauses", disable=None):
        trace = tracer(case)
        holds += trace_pauses(case, trace, tracer.settings)
        assert trace.p_backchannel is not None
        nods.append(trace.p_backchannel[trace.hop_at(case.pauses[0].start_s + MIN_PAUSE_S), 1])
    sweep = Sweep.of(holds, [_FIXED["min_silence_s"]], [_FIXED["timeout_s"]])
    cut_offs = caller_pause_outlasts(sweep.speaks_s).mean(axis=1)
    # Between the sweep's own steps. Cut-offs fall as the threshold rises.
    take = np.interp(-budget, -cut_offs, [policy.take_threshold for policy in sweep.policies])
    found = {"take_threshold": take, "backchannel_threshold": np.quantile(nods, 1 - _NODDED_HOLDS)}
    return _FIXED | {name: float(f"{value:.3g}") for name, value in found.items()}
