"""Who is being served, by level. The toy model takes any loud sound for a voice."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import STARTS, STOPS, Scene, play
from tests.support.speech import hiss, placed
from vap_edge import Pipeline
from vap_edge.hearing.heard import Heard
from vap_edge.hearing.visitor import Visitor
from vap_edge.requests import Presence, Reset

RATE = 16_000
HEADSET = {"audio": {"microphone_cancels_echo": True}}
GONE, BACK = Presence(present=False), Presence(present=True)


def talk(seconds, level_db):
    return hiss(round(seconds * RATE), level_db)


@pytest.fixture
def times(toy_model):
    def times(kind, seconds, *sounds, script=(), config=HEADSET):
        messages = play(Scene([placed(seconds, *sounds)], script, config), toy_model)
        return [round(message.t) for message in messages if message.type == kind]

    return times


def test_a_bystander_neither_holds_the_turn_nor_stops_the_reply_nor_gets_a_turn(times):
    sounds, script = ((0, talk(25, -40)), (1, talk(2, -20))), ((6, STARTS), (14, STOPS))
    assert len(times("take_turn", 27, *sounds, script=script)) == 1
    assert times("take_turn", 27, *sounds, script=script)[0] <= 5
    assert times("duck", 27, *sounds, script=script) == []


def test_the_visitor_may_go_on_10_db_softer(times):
    assert times("take_turn", 9, (0, talk(2, -20)), (6, talk(0.4, -30))) == [3, 7]


def test_one_shout_does_not_shut_out_the_visitors_own_voice(times):
    assert len(times("take_turn", 12, (0, talk(2, -30)), (4, talk(0.5, -12)), (8, talk(1, -30)))) == 3


@pytest.mark.parametrize(
    ("after_s", "script", "turns"),
    [(6, (), 1), (18, (), 2), (6, ((5, Reset()),), 2), (6, ((4, GONE), (5, BACK)), 2)],
)
def test_a_much_quieter_next_visitor_is_heard_once_the_last_has_gone(times, after_s, script, turns):
    assert len(times("take_turn", 22, (0, talk(2, -15)), (after_s, talk(1, -40)), script=script)) == turns


def test_an_agent_that_never_stops_does_not_keep_the_visitor_for_ever(times):
    sounds = (0, talk(2, -15)), (50, talk(2, -40)), (70, talk(2, -40))
    assert times("yield_turn", 73, *sounds, script=((4, STARTS),)) == [71]


def test_talk_under_the_sites_floor_is_never_a_turn(times):
    sounds = (0, talk(2, -40)), (5, talk(2, -30))
    assert times("take_turn", 9, *sounds, config={"audio": {"floor_db": -35}}) == [8]


def test_status_counts_what_was_ignored_and_presence_outlasts_a_reset(toy_model):
    with Pipeline(toy_model) as pipeline:
        messages = pipeline.push(placed(8, (0, talk(2, -20)), (4, talk(3, -40))))
        assert pipeline.status().visitor_level_db == pytest.approx(-20, abs=0.5)
        assert sum(message.type == "frame" and message.background for message in messages) == 70
        pipeline.send(GONE)
        pipeline.send(Reset())
        assert {message.type for message in pipeline.push(placed(5, (0, talk(2, -20))))} == {"frame"}
        status = pipeline.status()
        assert (status.present, status.ignored_s) == (False, {"background": 2.8, "absent": 2, "unsure": 0.2})
        pipeline.reset()
        assert pipeline.status().present


@pytest.mark.parametrize("offset", [0.02, -0.4])
def test_a_dc_offset_changes_no_event(toy_model, offset):
    def events(audio):
        return [message for message in play(Scene([audio]), toy_model) if message.type != "frame"]

    speech = placed(5, (1, talk(1, -42)))
    assert events(speech + offset) == events(speech) != []


@given(
    st.lists(st.tuples(st.integers(1, 100), st.integers(-70, -10), st.booleans(), st.booleans()), max_size=12)
)
def test_whatever_came_before_the_loudest_voice_yet_is_soon_heard(story):
    visitor, t = Visitor(0.04, None), 0.0
    for blocks, level_db, voiced, agent in [*story, (3, -10, True, False)]:
        audio = np.full((2, 8), 10 ** (level_db / 20), np.float32)
        for _ in range(blocks):
            t += 0.04
            distance = visitor.step(Heard(t, audio, (False,), agent), voiced)
            assert voiced or distance == "near"
    assert distance == "near"
