"""A transcript as plain tokens, which are the same from any recogniser."""

import re
import unicodedata

from vap_edge.words.numbers import DIGIT, with_digits

LETTER = "_"
"""Stands for a letter that is spelt out."""

READ_CHARACTERS = 320
_LONGEST_LOOP = 8
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\[[^\[\]]*\]|\([^()\d]*\)|<[^<>]*>", " "),  # [noise], (laughs), <unk>
        ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
        (r"(?<![a-z])([ap])\. ?m\b", r" \1m"),
        (r"\$ ?(\d[\d,.]*)", r"\1 dollars"),
        (r"\.(com|org|net|co|uk)\b", r" dot \1"),
        ("@", " at "),
        ("&", " and "),
        ("%", " percent"),
        (r"\b(?:u[hm]+[- ]?hu[hm]+|(?:m+h+m*|h+m+|mm+)(?:[- ]h+m+)?)\b", "mhm"),
        (r"\b(?:u+h+m*|u+m+|erm?)\b", "uh"),
        (r"\b(?:ok|o\.k)\b", "okay"),
        (r"\ball right\b", "alright"),
    )
]
_WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*|\d+")


def _last_words(text: str) -> list[str]:
    """In lower case, with one spelling for each hum and sign."""
    text = unicodedata.normalize("NFKC", text.rstrip()[-READ_CHARACTERS:]).lower()[-READ_CHARACTERS:]
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return _WORD.findall(text)


def _without_loops(tokens: list[str]) -> list[str]:
    """A recogniser that has lost its place repeats a phrase. Digits and letters do repeat."""
    kept: list[str] = []
    for token in tokens:
        kept.append(token)
        for length in range(1, min(_LONGEST_LOOP, len(kept) // 2) + 1):
            if kept[-length - 1] == token and (phrase := kept[-length:]) == kept[-2 * length : -length]:
                if not {DIGIT, LETTER}.issuperset(phrase) and phrase.count(DIGIT) < 2:
                    del kept[-length:]
                break
    return kept


def tokens_of(text: str) -> list[str]:
    """Of the end of the text, where it is long, so that any transcript costs the same."""
    words = with_digits(_last_words(text))
    spelt = [LETTER if len(word) == 1 and "b" <= word <= "z" and word != "i" else word for word in words]
    return _without_loops(spelt)
