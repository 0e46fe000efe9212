"""Any recogniser's way of writing gives the same tokens."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge.words.numbers import count_digits
from vap_edge.words.remarks import claims_floor, is_yes_or_no
from vap_edge.words.tokens import tokens_of

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("My number is (555) 123-4567.", "my number is five five five one two three four five six seven"),
        ("It\N{RIGHT SINGLE QUOTATION MARK}s 1-800-555.", "it's one eight hundred five five five"),
        ("March 27th, 1984", "march twenty seventh nineteen eighty-four"),
        ("the 2nd of May 2005", "the second of may two thousand and five"),
        ("At 9:30 p.m.", "at nine thirty pm"),
        ("$2,500", "two thousand five hundred dollars"),
        ("Room 120", "room a hundred twenty"),
        ("07700 900", "oh double seven double oh nine oh oh"),
        ("P-I-T-T", "p i t t"),
        ("ann@example.com", "ann at example dot com"),
        ("OK, um... Mm-hmm! [noise]", "okay uh uh-huh"),
        ("\N{FULLWIDTH DIGIT FIVE}\N{DEVANAGARI DIGIT FIVE}", "five five"),
        ("I want a latte. I want a latte. I want a latte.", "i want a latte"),
        ("to the the the station", "to the station"),
    ],
)
def test_writing_and_speech_give_the_same_tokens(written, spoken):
    assert tokens_of(written) == tokens_of(spoken) != []


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.booleans(), st.sampled_from([" ", "-", ", ", ". "])),
        min_size=2,
        max_size=32,
    )
)
def test_every_digit_is_counted_however_it_is_written(digits):
    text = "".join(f"{NAMES[digit] if named else digit}{gap}" for digit, named, gap in digits)
    assert count_digits(tokens_of(f"one moment, it is {text}")) == len(digits)


@pytest.mark.parametrize(
    ("text", "count"),
    [("555 um 555 um 1234", 10), ("555 12, sorry, 555 13", 5), ("fifteen forty-two", 4), ("one second", 0)],
)
def test_digits_are_counted_past_fillers_and_from_a_correction(text, count):
    assert count_digits(tokens_of(text)) == count


@pytest.mark.parametrize(
    ("claim", "texts"),
    [
        (True, ["Stop.", "STOP STOP STOP", "wait", "Okay, hold on", "No.", "yes but", "mm-hm, one second"]),
        (
            False,
            ["mm-hm", "Mhm.", "Uh-huh.", "Mm-hmm, yeah", "Oh, I see.", "All right.", "OK", "hmm", "mmhmm"],
        ),
        (None, ["", "Thank you.", "um", "no way", "don't stop", "nonstop", "yeah the station", "waiter"]),
    ],
)
def test_only_certain_words_settle_an_overlap(claim, texts):
    assert [claims_floor(tokens_of(text)) for text in texts] == [claim] * len(texts)


def test_a_bare_answer_may_be_polite_but_not_go_on():
    assert all(is_yes_or_no(tokens_of(text)) for text in ("Yes.", "no thanks", "Um, yeah, that's right."))
    assert not any(is_yes_or_no(tokens_of(text)) for text in ("", "yes but", "no I want", "um", "thanks"))


@given(st.text(max_size=400))
def test_any_text_gives_tokens_with_no_space_in_them(text):
    tokens = tokens_of(text)
    assert " ".join(tokens).split() == tokens
