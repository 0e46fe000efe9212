"""Calibrates a trained bundle's decision thresholds on the `select` pauses."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from vap_edge.config import Config
from vap_edge.labels.pauses import MIN_PAUSE_S
from vap_edge_bench.accuracy.cases import find_cases
from vap_edge_bench.accuracy.tally import Tally
from vap_edge_bench.accuracy.traces import Tracer
from vap_edge_bench.accuracy.tuning import tune

# People reading out orders and numbers pause more briefly than visitors who must think. A short timeout would
# look best on our pauses and cut those visitors off, so the durations are fixed and only the threshold is
# tuned.
_MIN_SILENCE_S, _TIMEOUT_S = 0.2, 1.5
# Our predictors can't hear the difference between "yeah" and the start of a sentence, so length decides, as
# late as still lets `yield_turn` come within a second. `duck` has lowered the agent's voice by then.
_OVERLAP = {"min_interruption_s": 0.88, "max_backchannel_s": 0.88, "resume_silence_s": 0.44}
_CUT_OFFS = 0.03
_PREPARED_ENDS = 0.7
_ANNOUNCED_HOLDS = 0.6
_NODDED_HOLDS = 0.3


def calibrate_thresholds(bundle: Path, table: Path) -> dict[str, float]:
    tracer = Tracer(Config(model=str(bundle.resolve())))
    tally, nods = Tally(), []
    for case in tqdm(find_cases([table], "select"), "thresholds", unit=" recordings", disable=None):
        trace = tracer(case)
        tally.add(case, trace, tracer.settings)
        assert trace.p_backchannel is not None
        holds = (pause for pause in case.pauses if not pause.ends_turn)
        nods += [trace.p_backchannel[trace.hop_at(hold.start_s + MIN_PAUSE_S), 1] for hold in holds]
    shifts, ends = map(
        np.array, zip(*((pause.score, pause.ends_turn) for _, pause in tally.pauses), strict=True)
    )
    policy = tune(tally, max(_CUT_OFFS, 1 / len(nods)), _MIN_SILENCE_S, _TIMEOUT_S).policy
    prepare = min(np.quantile(shifts[ends], 1 - _PREPARED_ENDS), policy.take_threshold)
    thresholds = policy._asdict() | {
        "prepare_threshold": prepare,
        "hold_threshold": min(np.quantile(shifts[~ends], _ANNOUNCED_HOLDS), prepare),
        "backchannel_threshold": np.quantile(nods, 1 - _NODDED_HOLDS),
    }
    return _OVERLAP | {name: float(f"{value:.3g}") for name, value in thresholds.items()}
