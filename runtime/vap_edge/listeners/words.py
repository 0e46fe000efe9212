"""The listener that wraps any other, and revises its evidence by what was said and what was asked."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from vap_edge.hearing.heard import Heard
from vap_edge.listeners.listener import Listener
from vap_edge.messages import Frame
from vap_edge.requests import Activity, Expect, Transcript
from vap_edge.turns.evidence import Evidence, Finding
from vap_edge.turns.take_turn import TakeRule
from vap_edge.turns.turn import Turn
from vap_edge.words.reading import read
from vap_edge.words.revision import revise


class WordsListener:
    """`turn` is the decider's, and is only read: it tells whether a transcript covers all of the speech."""

    def __init__(self, sound: Listener, turn: Turn) -> None:
        self._sound, self._turn = sound, turn
        self._expect: Expect | None = None
        self._turns_taken = 0  # when that question was asked

    @property
    def _expected(self) -> Expect | None:
        return self._expect if self._turn.taken_count == self._turns_taken else None

    def revised(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """The decider must take each before the next is read, since it moves the turn on."""
        turn = self._turn
        for finding in findings:
            revisable = turn.in_pause and isinstance(finding, Frame | Evidence)
            if not (revisable and (revision := revise(self._sound.settings, self._expected, turn))):
                yield finding
            elif isinstance(finding, Frame):
                yield replace(finding, shift=revision.applied_to(finding.shift))
            elif isinstance(finding, Evidence):
                threshold = self._sound.settings.take_threshold
                rule = TakeRule(revision.min_silence_s, threshold, revision.timeout_s)
                yield finding._replace(shift=revision.applied_to(finding.shift), take_rule=rule)

    def step(self, heard: Heard) -> Iterable[Finding]:
        return self.revised(self._sound.step(heard))

    def advance(self, t: float) -> Iterable[Finding]:
        return self.revised(self._sound.advance(t))

    def catch_up(self) -> Iterable[Finding]:
        return self.revised(self._sound.catch_up())

    def send(self, request: Activity | Transcript | Expect, t: float) -> Iterable[Finding]:
        if isinstance(request, Activity):
            return self.revised(self._sound.send(request, t))
        if isinstance(request, Expect):
            self._expect, self._turns_taken = request, self._turn.taken_count
            return ()
        words = read(request, t)
        if words.yes_or_no and (expected := self._expected) and expected.answer == "yes_no":
            words = words._replace(claim=True)  # over the question it is the answer, and no backchannel
        return [words]

    def reset(self, t: float) -> None:
        self._expect = None
        self._sound.reset(t)
