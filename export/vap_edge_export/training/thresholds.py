"""Calibrates a trained bundle's decision thresholds on the `select` pauses."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from vap_edge.config import Config
from vap_edge_bench.accuracy.cases import find_cases
from vap_edge_bench.accuracy.pauses import MIN_PAUSE_S
from vap_edge_bench.accuracy.tally import Tally
from vap_edge_bench.accuracy.traces import Tracer
from vap_edge_bench.accuracy.tuning import tune

# People reading out orders and numbers pause more briefly than visitors who must think. A short timeout would
# look best on our pauses and cut those visitors off, so the durations are fixed and only the threshold is
# tuned.
_MIN_SILENCE_S, _TIMEOUT_S = 0.2, 1.5
_CUT_OFFS = 0.03
_PREPARED_ENDS = 0.8
_NODDED_HOLDS = 0.3


def calibrate_thresholds(bundle: Path, table: Path) -> dict[str, float]:
    tracer = Tracer(Config(model=str(bundle.resolve())))
    tally, shifts, nods = Tally(), [], []
    for case in tqdm(find_cases([table], "select"), "thresholds", unit=" recordings", disable=None):
        trace = tracer(case)
        tally.add(case, trace, tracer.settings)
        assert trace.p_backchannel is not None
        for pause in case.pauses:
            hop = trace.hop_at(pause.start_s + MIN_PAUSE_S)
            if pause.ends_turn:
                shifts.append(trace.shift[hop])
            else:
                nods.append(trace.p_backchannel[hop, 1])
    policy = tune(tally, max(_CUT_OFFS, 1 / len(nods)), _MIN_SILENCE_S, _TIMEOUT_S).policy
    prepare = min(np.quantile(shifts, 1 - _PREPARED_ENDS), policy.take_threshold)
    thresholds = policy._asdict() | {
        "prepare_threshold": prepare,
        "hold_threshold": min(prepare, 0.4),
        "backchannel_threshold": np.quantile(nods, 1 - _NODDED_HOLDS),
    }
    return {name: round(float(value), 3) for name, value in thresholds.items()}
