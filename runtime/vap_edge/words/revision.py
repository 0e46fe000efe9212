"""What the words, and the question that they answer, change in a pause."""

import math
from typing import NamedTuple

from vap_edge.config.decisions import PATIENCE_SCALES, DecisionSettings
from vap_edge.requests import Expect
from vap_edge.turns.turn import Turn

_CERTAIN = 12.0
# Sound alone is never this sure, whatever an imported model may say, so that words can still turn it.
_SUREST_SOUND = 5.0
_BRIEF_S = 1.0
# Unless a short answer is expected, one word is as often how a longer one begins.
_BRIEF_PAUSE_S = 0.8
# People pause for up to 1.5 s between groups of digits, and for longer where they must look one up.
_DIGIT_GAP_S, _MISSING_DIGITS_S = 1.8, 3.0
_UNFINISHED = -1.5
_UNFINISHED_TIMEOUT = 1.4
_PATIENCE = {"yes_no": "quick", "short": "quick", "long": "patient"}


class Revision(NamedTuple):
    log_odds: float
    """To add to those of `shift`."""
    min_silence_s: float
    timeout_s: float

    def applied_to(self, shift: float | None) -> float | None:
        if shift is None or not self.log_odds:
            return shift
        heard = math.log(max(shift, 1e-9) / max(1 - shift, 1e-9))
        return 1 / (1 + math.exp(-min(max(heard, -_SUREST_SOUND), _SUREST_SOUND) - self.log_odds))


def _finished(settings: DecisionSettings) -> Revision:
    return Revision(_CERTAIN, settings.speech_end_s, settings.speech_end_s)


def _for_digits(usual: Revision, digits: int | None, count: int | None) -> Revision:
    """While the number is not known to be whole. `digits` is None until the words come."""
    if digits and count and digits < count:
        wait_s = max(usual.timeout_s, _MISSING_DIGITS_S)
        return Revision(-_CERTAIN, usual.min_silence_s, wait_s)
    return Revision(
        usual.log_odds, max(usual.min_silence_s, _DIGIT_GAP_S), max(usual.timeout_s, _DIGIT_GAP_S)
    )


def _usual(settings: DecisionSettings, read: float | None, brief_answer: bool) -> Revision:
    # A single word seldom sounds finished, though as an answer it often is.
    log_odds = (read or 0.0) + brief_answer * math.log(settings.brief_answer_odds)
    longer = _UNFINISHED_TIMEOUT if read is not None and read < _UNFINISHED else 1
    return Revision(log_odds, settings.min_silence_s, settings.timeout_s * longer)


def revise(settings: DecisionSettings, expect: Expect | None, turn: Turn, t: float) -> Revision | None:
    """None where the sound alone decides."""
    words, brief = turn.words, turn.length_s <= _BRIEF_S
    read = words.log_odds if words else None
    if expect is None:
        brief_answer = brief and turn.prompted and turn.pause_s(t) >= _BRIEF_PAUSE_S
        if brief_answer and words and words.yes_or_no:
            read = None  # the text model does not know that a question came before
        return _usual(settings, read, brief_answer) if read is not None or brief_answer else None
    usual = _usual(settings, read, brief and expect.answer in ("yes_no", "short"))
    if expect.answer == "digits":
        digits = words.digits if words else None
        return (
            _finished(settings)
            if digits and digits == expect.count
            else _for_digits(usual, digits, expect.count)
        )
    if expect.answer == "yes_no" and ((words and words.yes_or_no) or (brief and read is None)):
        return _finished(settings)
    scale = PATIENCE_SCALES[_PATIENCE[expect.answer]]
    return Revision(
        usual.log_odds - math.log(scale.shift_odds),
        max(usual.min_silence_s * scale.min_silence, settings.speech_end_s),
        max(usual.timeout_s * scale.timeout, settings.speech_end_s),
    )
