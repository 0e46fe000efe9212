"""The `patience` scene again, with each turn's recognised words, and on spontaneous calls too."""

from collections.abc import Iterable, Iterator

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.labels.pauses import MIN_PAUSE_S, caller_pause_outlasts
from vap_edge.requests import Transcript
from vap_edge_bench.field.echo_scenes import RATE
from vap_edge_bench.lobby.material import LONGEST_WAIT_S, Paused
from vap_edge_bench.lobby.scenes import Figure, Lobby
from vap_edge_bench.recognition import Recognise

_LATE_S = 0.4


def _figures(lobby: Lobby, recognise: Recognise, name: str, pauses: Iterable[Paused]) -> Iterator[Figure]:
    def waits_s(heard: Samples, start_s: float) -> list[float]:
        text = recognise(heard[: round((start_s + MIN_PAUSE_S) * RATE)])
        told = [(start_s + _LATE_S, Transcript(text=text, end=start_s))]
        return [
            lobby.play(heard, script=each).wait_s("take_turn", start_s, LONGEST_WAIT_S) for each in ((), told)
        ]

    rows = np.array([[ends_turn, *waits_s(heard, start_s)] for heard, start_s, ends_turn in pauses])
    ends = rows[:, 0] > 0
    cut_offs, waits = caller_pause_outlasts(rows[~ends, 1:]).mean(0).tolist(), rows[ends, 1:].mean(0).tolist()
    yield Figure(
        f"{name}: share of pauses cut off ({cut_offs[0]:.3f} with no words)", cut_offs[1], at_most=0.1
    )
    yield Figure(f"{name}: mean wait, s ({waits[0]:.2f} with no words)", waits[1], at_most=0.85)


def words(lobby: Lobby, recognise: Recognise) -> Iterator[Figure]:
    """Real pauses and ends, with the recogniser's words 0.4 s into each."""
    yield from _figures(lobby, recognise, "read and ordered", lobby.material.paused_turns())
    if calls := [*lobby.material.paused_calls()]:
        yield from _figures(lobby, recognise, "spontaneous", calls)
