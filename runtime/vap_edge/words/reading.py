"""Reading one transcript."""

import re

from vap_edge.requests import Transcript
from vap_edge.turns.evidence import Words
from vap_edge.words.model import TextModel
from vap_edge.words.numbers import count_digits
from vap_edge.words.remarks import claims_floor, is_yes_or_no
from vap_edge.words.tokens import READ_CHARACTERS, tokens_of

# What sounds finished mostly reads so too. Counted twice, it would cut off more pauses than the sound alone.
_CAUTION = 0.2
# The log odds that a recogniser's last mark adds. One that writes sentences leaves it off an unfinished one.
_BROKEN_OFF = ("...", "\N{HORIZONTAL ELLIPSIS}", ",", "-", "\N{EM DASH}")
_MARKS = {_BROKEN_OFF: -1.2, ("?",): 0.4, (".", "!"): 0.0}
_NO_MARK = -0.7
_WRITES_SENTENCES = re.compile(r"^[A-Z][a-z]|[a-z][.,?!] ")


def _is_english(language: str | None) -> bool:
    """As in "en", "en-GB", "eng" or "English". Text with no language is read in case it is."""
    return not language or language.lower().startswith("en")


def _punctuation_log_odds(text: str) -> float:
    text = text.strip(" \t\r\n\"'")
    unmarked = _NO_MARK if _WRITES_SENTENCES.search(text[:READ_CHARACTERS]) else 0.0
    return next((log_odds for marks, log_odds in _MARKS.items() if text.endswith(marks)), unmarked)


def read(transcript: Transcript, t: float, model: TextModel) -> Words:
    """`t` is when it came. It can't cover speech that is later than that."""
    end = t if transcript.end is None else min(transcript.end, t)
    tokens = tokens_of(transcript.text)
    if not tokens:  # "", "..." and "[noise]" are how a recogniser says that it heard none
        return Words(t, None if transcript.text.isascii() else transcript.text.strip() or None, end)
    words = Words(t, transcript.text, end, digits=count_digits(tokens))
    if not _is_english(transcript.language):
        return words
    if (log_odds := model.log_odds(tokens)) is not None:
        log_odds += _punctuation_log_odds(transcript.text) - _CAUTION
    return words._replace(log_odds=log_odds, claim=claims_floor(tokens), yes_or_no=is_yes_or_no(tokens))
