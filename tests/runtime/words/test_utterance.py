"""Turns, their words, and when an agent is handed them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.talk import Talk
from vap_edge import VapEdgeError
from vap_edge.ipc import wire
from vap_edge.requests import Transcript

QUESTION = "Where is the station?"


@pytest.fixture
def talk(toy_model):
    talk = Talk(toy_model)
    talk.play(1)
    talk.play(2, user=True)
    return talk


def span(message):
    return message.turn, message.start, message.end, message.text


def test_the_utterance_comes_with_take_turn_if_the_words_are_there(talk):
    assert talk.words(QUESTION) == []
    assert talk.play(3) == ["prepare", "take_turn", "utterance"]
    assert {span(talk.last(kind)) for kind in ("prepare", "take_turn", "utterance")} == {
        (1, 1.0, 3.0, QUESTION)
    }
    assert talk.last("speech_end").t - talk.last("speech_end").turn_age_s == pytest.approx(1.0)


def test_it_waits_for_words_that_cover_all_of_the_speech_and_comes_once(talk):
    talk.words("Where is", end=2.5)
    assert talk.play(3) == ["prepare", "take_turn"]
    assert talk.last("take_turn").text is None
    assert talk.words("Where is the", end=2.7) + talk.words("", end=3.0) + talk.words(" ... [noise]") == []
    talk.play(1, agent=True)
    assert talk.words(QUESTION, end=2.9) == ["utterance"]
    assert span(talk.last("utterance")) == (1, 1.0, 3.0, QUESTION)
    assert talk.words("Where is the nation?", end=3.0) == []


def test_words_do_not_cover_a_short_word_after_a_pause_nor_speech_that_is_yet_to_come(talk):
    talk.play(0.32)
    talk.words("Platform", end=1e6)
    talk.play(0.16, user=True)
    assert "utterance" not in talk.play(3)


def test_a_cancelled_turn_gets_no_utterance_and_keeps_its_start(talk):
    talk.play(2)
    assert talk.play(1, user=True) == ["cancel"]
    assert talk.last("cancel").turn == 1
    assert talk.words("Where is", end=3.0) == []
    assert "utterance" not in talk.play(2)
    assert talk.words(QUESTION, end=6.0) == ["utterance"]
    assert span(talk.last("utterance")) == (1, 1.0, 6.0, QUESTION)


@pytest.mark.parametrize("between", [{"seconds": 2, "agent": True}, {"seconds": 10}])
def test_a_new_turn_begins_after_the_agents_or_a_long_silence(talk, between):
    talk.words(QUESTION)
    talk.play(2)
    talk.play(**between)
    talk.play(1)
    start = talk.pipeline.t
    talk.play(2, user=True)
    assert talk.play(3) == ["prepare", "take_turn"]
    assert span(talk.last("take_turn")) == (2, start, start + 2, None)
    assert all(cancel.turn == 1 for cancel in talk.all("cancel"))


def test_late_words_find_their_own_turn(talk):
    talk.play(2)
    talk.play(1, agent=True)
    assert talk.play(0.2, user=True, agent=True) == ["duck"]
    assert talk.words("No, wait, where is it?", end=3.0) == ["utterance"]
    assert talk.last("utterance").turn == 1
    assert talk.play(1, agent=True) == ["resume"]
    assert span(talk.last("resume")) == (2, 6.0, 6.2, None)


def test_times_and_counts_may_be_numpys(talk):
    talk.send("expect", answer="digits", count=np.int64(3))
    talk.words("415", end=np.float32(3))
    assert talk.play(0.24)[-1] == "utterance"
    assert b'"end":3.0' in wire.encode(Transcript(text="415", end=np.float64(3)))


def test_an_overtaken_transcript_changes_nothing_but_a_revision_does(talk):
    talk.words("Where is the nation", end=3.0)
    talk.words(QUESTION, end=2.9)
    talk.words("Where", end=1.5)
    talk.play(3)
    assert talk.last("utterance").text == QUESTION


@pytest.mark.parametrize("ending", [{"kind": "reset"}, {"kind": "presence", "present": False}])
def test_words_of_somebody_who_has_gone_are_not_passed_on(talk, ending):
    talk.play(2)
    assert talk.send(**ending) == ["cancel"]
    assert talk.words(QUESTION, end=3.0) + talk.play(3) == []


@pytest.mark.parametrize(
    "text", ["a\x00\x1b[2J\n\u2028\u202e", '"},{"type":"reset', "\U0001f600", "é" * 10_000]
)
def test_odd_text_is_only_text(talk, text):
    talk.words(text)
    talk.play(3)
    (line,) = wire.encode(talk.last("utterance")).splitlines()
    assert wire.decode_message(line).text == text


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "transcript", "text": "secret " * 1500}, "over 10000 characters"),
        ({"kind": "transcript", "text": "secret", "end": float("nan")}, "stream seconds"),
        ({"kind": "transcript", "text": "secret", "end": -1}, "stream seconds"),
        ({"kind": "transcript", "text": ["secret"]}, "text"),
        ({"kind": "expect", "answer": "maybe"}, "answer"),
        ({"kind": "expect", "answer": "digits", "count": 0}, "1 to 32"),
        ({"kind": "expect", "answer": "short", "count": 4}, 'only with "digits"'),
    ],
)
def test_a_bad_request_is_refused_without_quoting_its_words(talk, fields, cause):
    with pytest.raises(VapEdgeError, match=cause) as refusal:
        talk.send(**fields)
    assert "secret" not in str(refusal.value)


STEPS = st.one_of(
    st.tuples(st.sampled_from([0.12, 0.4, 1.2, 2.0]), st.booleans(), st.booleans()),
    st.tuples(st.sampled_from([0.4, 2.0]), st.just(False), st.just(False)),
    st.tuples(
        st.sampled_from(["stop", "mm-hm", "yes", "", "to the", QUESTION]), st.sampled_from([0, 0.2, 2])
    ),
    st.sampled_from(["yes_no", "digits", "gap"]),
)


@settings(max_examples=150)
@given(st.lists(STEPS, min_size=8, max_size=25))
def test_events_keep_their_promises_whatever_is_said_and_sent(toy_model, steps):
    talk = Talk(toy_model)
    for step in steps:
        if step == "gap":
            talk.messages += talk.pipeline.skip(0.2)
        elif isinstance(step, str):
            talk.send("expect", answer=step)
        elif isinstance(step[0], str):
            talk.words(step[0], end=max(talk.pipeline.t - step[1], 0))
        else:
            talk.play(*step)
    offered, starts, ducked = {}, {}, False
    for message in talk.messages:
        if message.type in ("duck", "yield_turn", "resume"):
            assert ducked == (message.type != "duck")
            ducked = not ducked
        if hasattr(message, "start"):
            assert 0 <= message.start < message.end <= message.t
            assert starts.setdefault(message.turn, message.start) == message.start
        if message.type == "take_turn":
            offered[message.turn] = message.end
        elif message.type == "cancel":
            offered.pop(message.turn, None)
        elif message.type == "utterance":
            assert offered.pop(message.turn) == message.end
            assert message.text
    assert [starts[turn] for turn in sorted(starts)] == sorted(starts.values())
