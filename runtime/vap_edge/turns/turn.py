"""The user's present or last turn: when it began and ended, and its words."""

import math
from typing import NamedTuple, TypedDict

from vap_edge.messages import Cancel, TurnState, Utterance
from vap_edge.turns.evidence import Words
from vap_edge.turns.voice import Voice

# A voice is heard for a little longer than its last word lasts.
_COVER_SLACK_S = 0.24
# Speech goes on the same turn within this time of an offer that the agent has not taken up, or of a remark.
_RESUMES_OFFER_S, _RESUMES_REMARK_S = 8.0, 0.8
_PROMPT_LASTS_S = 5.0
_CLAIM_LASTS_S = 3.0


def _since(earlier: float, later: float) -> float:
    """Rounded as stream times are, so that it does not depend on how long the stream has run."""
    return round(later - earlier, 6)


class TurnFields(TypedDict):
    turn: int
    start: float
    end: float
    text: str | None


class _Speech(NamedTuple):
    number: int
    start: float
    last_onset: float
    end: float

    def is_covered_by(self, words: Words) -> bool:
        return _since(words.end, self.end) <= min(_COVER_SLACK_S, _since(self.last_onset, self.end) / 2)

    def fields(self, words: Words | None) -> TurnFields:
        return {"turn": self.number, "start": self.start, "end": self.end, "text": words and words.text}


class Turn:
    """Anything that the user says over the agent is a turn too, though it may never get the floor."""

    def __init__(self) -> None:
        self.taken_count = 0
        self.reset()

    def reset(self) -> None:
        self._speech, self._announced = _Speech(0, 0.0, 0.0, 0.0), 0
        self._latest: Words | None = None
        self._awaited: _Speech | None = None  # a turn that is over, and whose words have yet to come
        self._agent_spoke = -math.inf
        self._talking = False
        self.prompted = False
        """It began as the agent spoke, or soon after."""
        self.close()

    def close(self) -> None:
        """Nothing more belongs to this turn, unless an offer is cancelled."""
        self._open = self._may_claim = self.in_pause = False

    @property
    def length_s(self) -> float:
        return _since(self._speech.start, self._speech.end)

    def follow(self, t: float, hop_s: float, user: Voice, agent: Voice, state: TurnState) -> None:
        """Take one hop, which began in `state`."""
        if agent.speaking:
            self._agent_spoke = t
        self._talking = user.talking and (user.sure or state in ("agent", "overlap"))
        self.in_pause = state in ("user", "offered") and not (self._talking or agent.speaking)
        if not self._talking:
            return
        number, start, last_onset, end = self._speech
        onset = max(round(t - user.speech_hops * hop_s, 6), 0.0)
        if onset >= end or not self._open:
            last_onset = onset
            within_s = _RESUMES_OFFER_S if state == "offered" else _RESUMES_REMARK_S * self._open
            if state not in ("user", "overlap") and max(_since(end, onset), 0) >= within_s:
                number, start = number + 1, onset
                self.prompted = _since(self._agent_spoke, onset) < _PROMPT_LASTS_S
            self._may_claim = agent.speaking
        self._speech, self._open = _Speech(number, start, last_onset, t), True

    def age_s(self, t: float) -> float:
        return _since(self._speech.start, t)

    def pause_s(self, t: float) -> float:
        return _since(self._speech.end, t)

    def holds_last_speech_of(self, user: Voice) -> bool:
        return self._open and (user.sure or self._may_claim)

    @property
    def words(self) -> Words | None:
        """Only while they cover all of its speech, and say something."""
        words = self._latest
        return words if words and words.text and self._speech.is_covered_by(words) else None

    def claim(self, t: float) -> bool | None:
        """Whether what was said over the agent claims the floor, if the words can tell."""
        words = self._latest if self._may_claim and self.pause_s(t) <= _CLAIM_LASTS_S else None
        if words is None or words.end <= self._speech.start:
            return None
        # "Stop" is a claim whatever follows it, but "yeah" may be how a sentence begins.
        return words.claim if words.claim or self.words else None

    def fields(self) -> TurnFields:
        words, speech = self.words, self._speech
        return speech.fields(None if words and self._talking and words.end < speech.end else words)

    def announce(self) -> TurnFields:
        """For a `prepare` or `take_turn`, which may be cancelled."""
        self._announced = self._speech.number
        return self.fields()

    def win_floor(self) -> TurnFields:
        """For a `yield_turn`. The same words do not stop the agent twice."""
        self._may_claim = False
        return self.fields()

    def finish(self, t: float) -> list[Utterance]:
        """The agent has been told to take the turn."""
        self.taken_count += 1
        self._open = self._may_claim = False
        self._awaited = self._speech
        return self._utterance(t, self.words)

    def cancel(self, t: float) -> Cancel:
        if self._awaited and self._awaited.number == self._announced:
            self._awaited = None
        return Cancel(t=t, turn=self._announced)

    def hear(self, words: Words) -> list[Utterance]:
        """Each transcript replaces the last, unless it has been overtaken by one that covers more."""
        overtaken = self._latest is not None and words.end < self._latest.end
        awaited = self._awaited
        if awaited and awaited is not self._speech and words.end <= self._speech.start:
            return self._utterance(words.t, words)  # they are of the turn before this one
        if not overtaken or self._speech.is_covered_by(words):
            self._latest = words
        return self._utterance(words.t, self.words) if awaited is self._speech else []

    def _utterance(self, t: float, words: Words | None) -> list[Utterance]:
        speech = self._awaited
        if not (speech and words and words.text and speech.is_covered_by(words)):
            return []
        self._awaited = None
        return [Utterance(t=t, turn=speech.number, start=speech.start, end=speech.end, text=words.text)]
