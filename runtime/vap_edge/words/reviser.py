"""Wraps any listener's findings, and revises them by what was said and what was asked."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from vap_edge.config.decisions import DecisionSettings
from vap_edge.messages import Frame
from vap_edge.requests import Expect, Transcript
from vap_edge.turns.evidence import Evidence, Finding, NewListener
from vap_edge.turns.take_turn import TakeRule
from vap_edge.turns.turn import Turn
from vap_edge.words.model import TextModel
from vap_edge.words.reading import read
from vap_edge.words.revision import revise


class Reviser:
    """`turn` is the decider's, and is only read: it tells whether a transcript covers all of the speech."""

    def __init__(self, model: Callable[[], TextModel], settings: DecisionSettings, turn: Turn) -> None:
        self._model, self._settings, self._turn = model, settings, turn
        self._turns_taken = 0  # when the question was asked
        self.reset()

    def reset(self) -> None:
        self._expect: Expect | None = None

    @property
    def _expected(self) -> Expect | None:
        return self._expect if self._turn.taken_count == self._turns_taken else None

    def revised(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """The decider must take each before the next is read, since it moves the turn on."""
        for finding in findings:
            if isinstance(finding, NewListener):
                self._settings = finding.settings
            elif self._turn.in_pause and isinstance(finding, Frame | Evidence):
                finding = self._revise(finding)
            yield finding

    def _revise(self, finding: Frame | Evidence) -> Frame | Evidence:
        revision = revise(self._settings, self._expected, self._turn, finding.t)
        if revision is None:
            return finding
        shift = revision.applied_to(finding.shift)
        if isinstance(finding, Frame):
            return replace(finding, shift=shift)
        rule = TakeRule(revision.min_silence_s, self._settings.take_threshold, revision.timeout_s)
        return finding._replace(shift=shift, take_rule=rule)

    def send(self, request: Transcript | Expect, t: float) -> list[Finding]:
        if isinstance(request, Expect):
            self._expect, self._turns_taken = request, self._turn.taken_count
            return []
        words = read(request, t, self._model())
        if words.yes_or_no and (expected := self._expected) and expected.answer == "yes_no":
            words = words._replace(claim=True)  # over the question it is the answer, and no backchannel
        return [words]
