"""What to ask the recogniser, and when. It has no thread, clock or I/O."""

import logging
import math
from dataclasses import dataclass, field

from vap_edge.messages import (
    Cancel,
    Duck,
    Gap,
    Message,
    Resume,
    SpeechEnd,
    SpeechStart,
    TakeTurn,
    UserAudio,
    YieldTurn,
)
from vap_edge.transcriber.audio import KEPT_S, KeptAudio

_LEAD_IN_S = 0.3
_WORD_S = 0.4
# Words of this much audio are kept, and only what follows is asked for. Whisper takes 30 s at a time.
_SETTLED_S = 20.0
# Who speaks again this long after the end of a turn that got no answer is saying it all again.
_REPEATS_AFTER_S = 1.5
_MOMENT_S = 0.001

log = logging.getLogger(__name__)


@dataclass
class _Turn:
    start: float
    unsettled: float
    """Where the speech begins whose words are not in `settled`."""
    settled: str = field(default="", repr=False)
    paused: float = -math.inf
    """The start of its latest pause."""
    broken: bool = False
    """Some of its audio is missing."""
    question: "Question | None" = None
    """For all of it up to that pause, until that is answered."""


@dataclass(frozen=True, eq=False)
class Question:
    pcm: bytes = field(repr=False)
    sample_rate: int
    end: float
    """What to give as the transcript's."""
    turn: _Turn
    before: str = field(repr=False)
    """The turn's words that came before this audio."""

    @property
    def length_s(self) -> float:
        return len(self.pcm) / 2 / self.sample_rate


class Questions:
    """For one connection to the service. Only the newest question about a turn is ever asked."""

    def __init__(self) -> None:
        self._audio = KeptAudio()
        self._turn: _Turn | None = None
        self._finished: _Turn | None = None  # `utterance` may be waiting for its words
        self._speaking = False
        self._overlap_due = math.inf  # when to ask what is being said over the agent

    def follow(self, message: Message) -> None:
        match message:
            case UserAudio():
                self._audio.add(message)
            case Gap(t=t, lost_s=0):
                self._audio.lose(t)
            case SpeechStart(speaker="user", t=t):
                self._speaking = True
                self._allow_repeat(t)
            case SpeechEnd(speaker="user", t=t, turn_age_s=age_s):
                self._speaking = False
                if age_s is not None:
                    self._pause(self._turn_from(t - age_s), t)
            case Duck(t=t, turn_age_s=age_s):
                self._overlap_due = self._turn_from(t - age_s).start + _WORD_S
            case Resume() | YieldTurn():
                self._overlap_due = math.inf
            case TakeTurn(t=t, start=start, end=end, text=text):
                turn = self._finished = self._turn_from(start)
                if text is None and turn.paused < end:
                    self._pause(turn, t)
            case Cancel() if self._finished is self._turn:
                self._finished = None

    def _turn_from(self, start: float) -> _Turn:
        if self._turn is None or abs(self._turn.start - start) > _MOMENT_S:
            self._turn = _Turn(start, unsettled=start)
        return self._turn

    def _allow_repeat(self, t: float) -> None:
        """To the service it is still the same turn, which would otherwise never get words."""
        turn = self._turn
        if turn and turn.broken and turn is self._finished and t - turn.paused >= _REPEATS_AFTER_S:
            turn.settled, turn.unsettled, turn.broken = "", t, False

    def _pause(self, turn: _Turn, t: float) -> None:
        turn.paused, turn.question = t, None
        if self._is_whole(turn) and t - self._audio.end < _LEAD_IN_S:
            turn.question = self._question(turn, end=t)
        elif not turn.broken:
            turn.broken = True
            log.warning("the turn at %.1f s gets no words, since some of its audio is missing", turn.start)

    def _is_whole(self, turn: _Turn) -> bool:
        return not turn.broken and self._audio.has_all_since(turn.unsettled)

    def _question(self, turn: _Turn, end: float) -> Question:
        pcm = self._audio.between(turn.unsettled - (0 if turn.settled else _LEAD_IN_S), self._audio.end)
        return Question(pcm, self._audio.sample_rate, end, turn, turn.settled)

    def next(self) -> Question | None:
        """For a recogniser that is free. A question about a pause is given until it has been answered."""
        finished, turn, now = self._finished, self._turn, self._audio.end
        if finished and finished.question and now - finished.paused < KEPT_S:
            return finished.question
        if turn is None:
            return None
        if not self._speaking:
            return turn.question if now - turn.paused < KEPT_S else None
        if now < self._overlap_due or not self._is_whole(turn):
            return None
        self._overlap_due = now + _WORD_S
        # The speech may end at any moment, and this would then pass for all of it. So it claims to cover
        # none of what is being said: the service still acts on a "stop" in it.
        return self._question(turn, end=max(turn.start + _MOMENT_S, turn.paused))

    def answer(self, question: Question, text: str) -> str:
        """All the turn's words so far."""
        turn, text = question.turn, f"{question.before} {text.strip()}".strip()
        if turn.question is question:
            turn.question = None
            if question.length_s >= _SETTLED_S and text:
                turn.settled, turn.unsettled = text, question.end
        return text
