"""A Pipecat turn analyzer: write `VapTurnAnalyzer()` where `LocalSmartTurnAnalyzerV3()` was."""

import time

import numpy as np

from vap_edge.config import ConfigLike
from vap_edge.errors import needs_extra
from vap_edge.messages import Cancel, Frame, TakeTurn
from vap_edge.model.model import ModelLike
from vap_edge.pipeline import Pipeline

with needs_extra("pipecat"):
    from pipecat.audio.turn.base_turn_analyzer import BaseTurnAnalyzer, BaseTurnParams, EndOfTurnState
    from pipecat.metrics.metrics import TurnMetricsData


class VapTurnParams(BaseTurnParams):
    stop_secs: float = 3.0
    """As in Smart Turn: this much silence, by Pipecat's VAD, ends a turn whatever the model has heard."""


class VapTurnAnalyzer(BaseTurnAnalyzer):
    """Ends the user's turn at `take_turn`, or once Pipecat's VAD has reported silence if that is later.

    `model` and `config` are as for `Pipeline`, which runs in this process: no service is needed.
    """

    _triggered: bool  # Pipecat's VAD has heard speech in this turn
    _offered: bool  # a `take_turn` stands
    _ended: bool  # `append_audio` has ended the turn, and Pipecat has yet to ask about it
    _silence_s: float

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        config: ConfigLike = None,
        sample_rate: int | None = None,
        params: VapTurnParams | None = None,
    ) -> None:
        super().__init__(sample_rate=sample_rate)
        self._model, self._config = model, config
        self._params = params or VapTurnParams()
        self._pipeline: Pipeline | None = None
        self._shift: float | None = None
        self._last_speech = time.perf_counter()
        self.clear()
        self.set_sample_rate(16_000)  # Pipecat's default. A bad model is reported now, and not in a call

    @property
    def speech_triggered(self) -> bool:
        return self._triggered

    @property
    def params(self) -> VapTurnParams:
        return self._params

    def set_sample_rate(self, sample_rate: int) -> None:
        super().set_sample_rate(sample_rate)
        if self._pipeline and self._pipeline.sample_rate != self.sample_rate:
            self._close()
        self._opened()

    def _opened(self) -> Pipeline:
        if self._pipeline is None:
            self._pipeline = Pipeline(self._model, self.sample_rate, config=self._config)
        return self._pipeline

    def append_audio(self, buffer: bytes, is_speech: bool) -> EndOfTurnState:
        """Takes one channel of int16. The model hears all of it, so the verdict needs no further work."""
        samples = np.frombuffer(buffer, np.int16)
        if is_speech:
            if self._silence_s or not self._triggered:
                self._offered = False  # an offer from before this speech says nothing about it
            self._triggered, self._ended, self._silence_s = True, False, 0.0
            self._last_speech = time.perf_counter()
        else:
            self._silence_s += len(samples) / self.sample_rate
        for message in self._opened().push(samples):
            if isinstance(message, Frame):
                self._shift = message.shift
            elif isinstance(message, TakeTurn | Cancel):
                self._offered = isinstance(message, TakeTurn)
        if is_speech or not self._turn_is_over():
            return EndOfTurnState.INCOMPLETE
        self.clear()
        self._ended = True
        return EndOfTurnState.COMPLETE

    def _turn_is_over(self) -> bool:
        return self._triggered and (self._offered or self._silence_s >= self._params.stop_secs)

    async def analyze_end_of_turn(self) -> tuple[EndOfTurnState, TurnMetricsData | None]:
        """Pipecat asks when its VAD reports silence, and again after `append_audio` has ended the turn."""
        complete = self._ended or self._turn_is_over()
        if complete:
            self.clear()
        metrics = TurnMetricsData(
            processor=type(self).__name__,
            model=self._opened().manifest.name,
            is_complete=complete,
            probability=float(complete) if self._shift is None else self._shift,
            e2e_processing_time_ms=1000 * (time.perf_counter() - self._last_speech),
        )
        return EndOfTurnState.COMPLETE if complete else EndOfTurnState.INCOMPLETE, metrics

    def clear(self) -> None:
        """Forget the turn. The model keeps its context, since the conversation goes on."""
        self._triggered = self._offered = self._ended = False
        self._silence_s = 0.0

    async def cleanup(self) -> None:
        """Free the model. Pipecat may go on to use the analyzer, which then loads it again."""
        self._close()

    def _close(self) -> None:
        if self._pipeline:
            self._pipeline.close()
        self._pipeline = self._shift = None
        self.clear()
