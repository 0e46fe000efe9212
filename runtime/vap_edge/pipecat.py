"""A Pipecat turn analyzer, and the stop strategy that also gives it Pipecat's transcripts."""

import time
from collections import deque
from typing import Any

import numpy as np

from vap_edge.config import ConfigLike
from vap_edge.errors import needs_extra
from vap_edge.messages import Cancel, Frame, TakeTurn
from vap_edge.model.model import ModelLike
from vap_edge.pipeline import Pipeline
from vap_edge.requests import MAX_TEXT_CHARACTERS, Answer, Expect, Transcript

with needs_extra("pipecat"):
    from pipecat.audio.turn.base_turn_analyzer import BaseTurnAnalyzer, BaseTurnParams, EndOfTurnState
    from pipecat.frames import frames
    from pipecat.metrics.metrics import TurnMetricsData
    from pipecat.turns.user_stop import TurnAnalyzerUserTurnStopStrategy

# Pipecat does not say how far a transcript goes. One that may not be the last is taken to be this far behind,
# so that it can't pass for the whole of a turn that is just ending.
_INTERIM_LAG_S, _FINAL_LAG_S = 0.6, 0.3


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
    _speaking: bool  # by Pipecat's VAD
    _finals: str | None  # the turn's final transcripts, or None before it has begun
    _pauses: deque[float]  # when Pipecat's VAD reported each pause that has had no finalized transcript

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
            self._speaking, self._finals = True, self._finals or ""
        else:
            self._note_pause()
            self._silence_s += len(samples) / self.sample_rate
        for message in self._opened().push(samples):
            if isinstance(message, Frame):
                self._shift = message.shift
            elif isinstance(message, TakeTurn | Cancel):
                self._offered = isinstance(message, TakeTurn)
        if is_speech or not self._turn_is_over():
            return EndOfTurnState.INCOMPLETE
        self._end_turn()
        self._ended = True
        return EndOfTurnState.COMPLETE

    def _note_pause(self) -> None:
        if self._speaking:
            self._pauses.append(self._opened().t)
        self._speaking = False

    def append_transcript(self, frame: frames.TranscriptionFrame | frames.InterimTranscriptionFrame) -> None:
        """Final results are joined, and an interim one follows them. `VapTurnStopStrategy` calls this."""
        if self._finals is None:
            return  # it is late, and of a turn that is over
        pipeline = self._opened()
        text = f"{self._finals} {frame.text.strip()}".strip()[-MAX_TEXT_CHARACTERS:]
        end = pipeline.t - _INTERIM_LAG_S
        if isinstance(frame, frames.TranscriptionFrame):
            self._finals = text
            answered = self._pauses.popleft() if frame.finalized and self._pauses else None
            if answered is not None and (self._speaking or self._pauses):
                end = answered  # the user has said more since the recogniser was asked
            else:
                end = pipeline.t - _FINAL_LAG_S * self._speaking
        language = str(frame.language) if frame.language else None
        pipeline.send(Transcript(text=text, end=max(end, 0.0), language=language))

    def expect(self, answer: Answer, count: int | None = None) -> None:
        """What the bot has just asked for, as in an `expect` message."""
        self._opened().send(Expect(answer=answer, count=count))

    def _turn_is_over(self) -> bool:
        return self._triggered and (self._offered or self._silence_s >= self._params.stop_secs)

    async def analyze_end_of_turn(self) -> tuple[EndOfTurnState, TurnMetricsData | None]:
        """Pipecat asks when its VAD reports silence, and again after `append_audio` has ended the turn."""
        self._note_pause()
        complete = self._ended or self._turn_is_over()
        if complete:
            self._end_turn()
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
        self._end_turn()
        self._speaking, self._finals, self._pauses = False, None, deque()

    def _end_turn(self) -> None:
        """Its words are kept: while Pipecat waits for the last of them, the user may go on."""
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


class VapTurnStopStrategy(TurnAnalyzerUserTurnStopStrategy):
    """Pipecat's strategy, with the same arguments. That one keeps its transcripts from the analyzer."""

    def __init__(self, *, turn_analyzer: VapTurnAnalyzer | None = None, **options: Any) -> None:
        self.analyzer = turn_analyzer or VapTurnAnalyzer()
        super().__init__(turn_analyzer=self.analyzer, **options)

    async def process_frame(self, frame: frames.Frame) -> Any:
        if isinstance(frame, frames.TranscriptionFrame | frames.InterimTranscriptionFrame):
            self.analyzer.append_transcript(frame)
        return await super().process_frame(frame)
