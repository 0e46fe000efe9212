"""Numbers as a row of digits, however the recogniser wrote them."""

from collections.abc import Sequence

DIGIT = "#"
"""Stands for any one digit. Which it was says nothing about the turn."""
ORDINAL = "th"

_UNITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_UNIT_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth"
_TEEN_ORDINALS = (
    "tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth "
    "twentieth thirtieth"
)
# For each word: its digits, and how many of them are zeros that the next word may fill.
_NUMBERS = {
    **dict.fromkeys(f"{_UNITS} {_UNIT_ORDINALS}".split(), (1, 0)),
    **dict.fromkeys(f"{_TEENS} {_TEEN_ORDINALS}".split(), (2, 0)),
    **dict.fromkeys(_TENS.split(), (2, 1)),
}
_ORDINALS = frozenset(f"{_UNIT_ORDINALS} {_TEEN_ORDINALS}".split())
_SUFFIXES = ("st", "nd", "rd", ORDINAL)
_SCALES = {"hundred": 2, "thousand": 3}
_REPEATS = {"double": 1, "triple": 2, "treble": 2}
_ZEROS = ("zero", "nought")
_ZEROS_AMONG_DIGITS = ("oh", "o")
_CORRECTIONS = ("no", "sorry", "mean", "wait", "again")


def _is_number(word: str) -> bool:
    return word in _NUMBERS or word in _ZEROS or word in _REPEATS or word.isdecimal()


def with_digits(words: Sequence[str]) -> list[str]:
    """ "nineteen eighty-four" and "1984" both become four of `DIGIT`."""
    tokens: list[str] = []
    zeros = 0
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        in_number = tokens[-1:] == [DIGIT]
        open_zeros, zeros = zeros, 0
        if word in _NUMBERS and not (word == "second" and before == "one"):
            length, zeros = _NUMBERS[word]
            if after == "hundred" and open_zeros == 3:
                del tokens[-2:]  # the hundreds of a thousand, which "hundred" will put back
            # "Eight hundred five five five" is a telephone number, and "eight hundred and five" is not.
            elif length > open_zeros or (before == "hundred" and length == 1):
                tokens += [DIGIT] * length
            tokens += [ORDINAL] * (word in _ORDINALS)
        elif word in _SCALES and (in_number or before == "a"):
            zeros = _SCALES[word]
            tokens[-1:] = [DIGIT] * (1 + zeros)
        elif word == "and" and open_zeros > 1 and after in _NUMBERS:
            zeros = open_zeros
        elif word.isdecimal():
            tokens += [DIGIT] * len(word)
        elif word in _ZEROS or (word in _ZEROS_AMONG_DIGITS and (in_number or _is_number(after))):
            tokens.append(DIGIT)
        elif word in _REPEATS and (_is_number(after) or after in _ZEROS_AMONG_DIGITS):
            tokens += [DIGIT] * _REPEATS[word]
        else:
            tokens.append(ORDINAL if word in _SUFFIXES and before.isdecimal() else word)
    return tokens


def count_digits(tokens: Sequence[str]) -> int:
    """Those since the speaker last corrected themselves, less any that stands alone, as in "one moment"."""
    count = 0
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], DIGIT], strict=False):
        if token in _CORRECTIONS:
            count = 0
        count += token == DIGIT and DIGIT in (before, after)
    return count
