"""Reading one transcript."""

from vap_edge.requests import Transcript
from vap_edge.turns.evidence import Words
from vap_edge.words.numbers import count_digits
from vap_edge.words.remarks import claims_floor, is_yes_or_no
from vap_edge.words.tokens import tokens_of


def _is_english(language: str | None) -> bool:
    """As in "en", "en-GB", "eng" or "English". Text with no language is read in case it is."""
    return not language or language.lower().startswith("en")


def read(transcript: Transcript, t: float) -> Words:
    """`t` is when it came. It can't cover speech that is later than that."""
    end = t if transcript.end is None else min(transcript.end, t)
    tokens = tokens_of(transcript.text)
    words = Words(t, transcript.text if tokens else None, end, digits=count_digits(tokens))
    if not _is_english(transcript.language):
        return words
    return words._replace(claim=claims_floor(tokens), yes_or_no=is_yes_or_no(tokens))
