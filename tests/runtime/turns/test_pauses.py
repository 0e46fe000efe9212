"""Pauses that label themselves, and the totals in `status`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.talk import Talk
from vap_edge.turns.pauses import PauseWatch

USER, AGENT, BOTH = {"user": True}, {"agent": True}, {"user": True, "agent": True}


def watched(talk):
    watch = PauseWatch()
    return [*filter(None, [*map(watch.follow, talk.messages), watch.finish()])]


def after_speech(toy_model, *steps):
    """The toy model takes the turn 0.76 s into a pause."""
    talk = Talk(toy_model)
    talk.play(2, user=True)
    for seconds, voices in steps:
        talk.play(seconds, **voices)
    return talk


@pytest.mark.parametrize(
    ("steps", "went_on_s", "cut_off"),
    [
        ([(0.4, {}), (1, USER)], 0.48, False),
        ([(2, {}), (1, USER)], 2.08, True),
        ([(1, {}), (0.8, AGENT), (1.2, BOTH)], 1.88, True),
        ([(1, {}), (1.2, AGENT), (1.2, BOTH)], None, False),  # an interruption
        ([(1, {}), (0.4, AGENT), (0.2, BOTH), (2, AGENT)], None, False),  # a backchannel
        ([(1, {}), (2, AGENT)], None, False),
        ([(5, {}), (1, USER)], None, False),
    ],
)
def test_a_pause_is_mid_turn_if_the_visitor_goes_on_before_or_just_after_the_agent(
    toy_model, steps, went_on_s, cut_off
):
    pause = watched(after_speech(toy_model, *steps, (1, {})))[0]
    assert (pause.start, pause.went_on_s, pause.is_cut_off) == (2, went_on_s, cut_off)


def test_the_next_visitor_is_not_the_last_one_going_on(toy_model):
    talk = after_speech(toy_model, (1, {}))
    talk.send("reset")
    talk.play(1, user=True)
    talk.play(1)
    assert [pause.is_mid_turn for pause in watched(talk)] == [False, False]


def test_status_counts_cut_offs_among_all_pauses_and_the_wait_after_real_ends(toy_model):
    talk = after_speech(toy_model)
    assert (talk.pipeline.status().cut_off_rate, talk.pipeline.status().mean_wait_s) == (None, None)
    for pause_s in (0.04, 0.12, 0.4, 0.6, 2):
        talk.play(pause_s)
        talk.play(1, user=True)
    wait_s = talk.wait_s()
    status = talk.pipeline.status()
    assert (status.pauses, status.cut_offs, status.cut_off_rate, status.mean_wait_s) == (4, 1, 0.25, wait_s)


@settings(max_examples=100)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0.04, 0.12, 0.4, 1, 4.4]), st.sampled_from([{}, {}, USER, USER, AGENT, BOTH])
        )
    )
)
def test_each_pause_is_told_once_with_a_shift_for_all_of_its_silence(toy_model, steps):
    talk = after_speech(toy_model, *steps[:15], (6, {}))
    pauses = watched(talk)
    assert [pause.start for pause in pauses] == sorted({pause.start for pause in pauses})
    for pause in pauses:
        assert len(pause.shift) >= round((pause.silent_s - pause.first_s) / 0.04)
        assert pause.first_s <= pause.silent_s <= pause.watched_s <= 4
    assert talk.pipeline.status().cut_offs == sum(pause.is_cut_off for pause in pauses)
