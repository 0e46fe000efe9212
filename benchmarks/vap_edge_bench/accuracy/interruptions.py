"""The user's onsets over the agent: real interruptions and backchannels, and how each was answered."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.labels.annotations import bridge, runs
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_bench.accuracy.traces import Trace

_SECOND = LABEL_RATE_HZ
_VERDICT_S = 2.0
_EARLY_S = 0.2  # labels are not exact, so an event may slightly precede its onset


class Overlap(NamedTuple):
    takes_floor: bool
    duck_s: float | None
    yield_s: float | None
    """From the onset; None where the event did not come within two seconds."""


def score_overlaps(activity: NDArray[np.bool_], trace: Trace) -> Iterator[Overlap]:
    """A backchannel lasts up to a second; an interruption is longer and outlasts the agent."""
    user, agent = (bridge(track, _SECOND // 2) for track in activity.T)
    for start, end in runs(user):
        inside = start >= _SECOND // 2 and agent[start - _SECOND // 2 : start + _SECOND // 5].all()
        takes_floor = end - start > _SECOND
        unclear = agent[start:end].all() if takes_floor else not agent[start : end + _SECOND // 2].all()
        if inside and not unclear and start + _VERDICT_S * _SECOND <= len(user):
            onset_s = start / _SECOND
            duck, yielded = (
                trace.first(kind, onset_s - _EARLY_S, onset_s + _VERDICT_S) for kind in ("duck", "yield_turn")
            )
            yield Overlap(bool(takes_floor), *(None if t is None else t - _EARLY_S for t in (duck, yielded)))
