"""The usual ways of ending a turn, as systems that `accuracy` can score."""

import numpy as np

from vap_edge.config.decisions import DecisionSettings
from vap_edge.errors import InputError
from vap_edge.labels.audio import whole
from vap_edge.labels.conversation import SAMPLE_RATE, Conversation
from vap_edge.labels.pauses import APPENDED_S, MIN_PAUSE_S
from vap_edge_bench.accuracy.traces import Trace
from vap_edge_bench.peers import silero
from vap_edge_bench.peers.black_box import BlackBox

_HOP_S = silero.HOP_SAMPLES / silero.SAMPLE_RATE
_SMART_TURN_SAMPLES = 8 * SAMPLE_RATE


class SileroTimeout:
    name = "Silero with a timeout"
    settings = DecisionSettings()

    def __init__(self) -> None:
        self._silero = silero.Silero()

    def __call__(self, case: Conversation) -> Trace:
        if case.audio is None:
            raise InputError("the peers need audio, and these are labels alone: give recordings")
        vad = self._silero(whole(case.audio)[:, 0]).astype(float)
        return Trace(_HOP_S, vad, np.full_like(vad, np.nan))


class SmartTurn(SileroTimeout):
    """As in Pipecat: one verdict on the last 8 s, 200 ms into each pause. Its own run time is not counted."""

    def __init__(self, analyzer: BlackBox) -> None:
        super().__init__()
        self._analyzer = analyzer
        self.name = f"Smart Turn (Pipecat {analyzer.version})"

    def __call__(self, case: Conversation) -> Trace:
        trace = super().__call__(case)
        assert case.audio is not None
        user = whole(case.audio)[:, 0]
        trace.shift[:] = 0
        for pause in case.pauses:
            hop = trace.hop_at(pause.start_s + MIN_PAUSE_S)
            heard = user[: (hop + 1) * silero.HOP_SAMPLES][-_SMART_TURN_SAMPLES:]
            until = trace.hop_at(min(pause.end_s, pause.start_s + APPENDED_S))
            trace.shift[hop : until + 1] = self._analyzer.ask(heard)["probability"]
        return trace
