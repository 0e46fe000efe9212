"""What is played, whatever the order of the service's events and the agent's calls."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge.loudspeaker.playlist import Playlist
from vap_edge.loudspeaker.reply import RAMP_S, Track
from vap_edge.messages import Cancel, Duck, Hello, Resume, TakeTurn, Utterance, YieldTurn

RATE = 8_000


def track(answers=None, pieces=(RATE,)):
    made = Track(RATE, answers, threading.Condition())
    for count in pieces:
        made.add(np.ones(count, np.float32))
    made.complete()
    return made


def stopped(*steps):
    playlist, tracks = Playlist(0.3), [step for step in steps if isinstance(step, Track)]
    for step in steps:
        (playlist.add if isinstance(step, Track) else playlist.follow)(step)
    return [each.stopped for each in tracks]


@pytest.mark.parametrize("kind", [Cancel, YieldTurn])
def test_a_reply_is_dropped_if_its_turn_was_taken_back_in_whichever_order_that_is_learnt(kind):
    asked = Utterance(t=5, turn=1)
    for t in (5, 6):
        assert stopped(kind(t=t), track(asked)) == stopped(track(asked), kind(t=t)) == [True]
    assert stopped(kind(t=4), track(asked)) == stopped(track(asked), kind(t=4)) == [False]
    assert stopped(track(), kind(t=4), track()) == [True, False]


def test_a_restart_of_the_service_does_not_confuse_earlier_with_later():
    assert stopped(track(Utterance(t=90, captured=100)), YieldTurn(t=1, captured=103)) == [True]
    assert stopped(Cancel(t=90, captured=100), track(Utterance(t=1, captured=103))) == [False]


def test_replies_to_one_turn_follow_each_other_and_give_way_to_the_next_turn_s():
    filler, first, second = (
        TakeTurn(t=1, turn=1, reason="model"),
        Utterance(t=2, turn=1),
        Utterance(t=9, turn=2),
    )
    assert stopped(track(filler), track(first)) == [False, False]
    assert stopped(track(filler), track(first), track(second)) == [True, True, False]


def test_the_volume_follows_the_service_that_is_there():
    playlist = Playlist(0.3)
    playlist.follow(Hello(model="lite", backend="onnxruntime", hop_s=0.04, state="overlap"))
    assert playlist.volume == 0.3
    playlist.forget_service()
    assert playlist.volume == 1


@given(
    st.lists(st.integers(0, 500), max_size=8),
    st.lists(st.integers(1, 400) | st.sampled_from([Duck(t=0), Resume(t=0), YieldTurn(t=0)]), max_size=30),
)
def test_the_volume_never_jumps_and_every_sample_is_counted(pieces, steps):
    playlist, reply, played = Playlist(0.3), track(pieces=pieces), [np.zeros(0)]
    playlist.add(reply)
    for step in [*steps, sum(pieces), 1]:
        playlist.remove_those_over()
        if not isinstance(step, int):
            playlist.follow(step)
        elif playlist.tracks:
            played.append(reply.take(step, playlist.volume))
    gains = np.concatenate(played)
    assert (playlist.tracks, reply.taken) == ([], len(gains))
    if len(gains) < sum(pieces):
        assert reply.stopped
        gains = np.append(gains, 0)
    assert np.all(np.abs(np.diff(gains)) < 1.001 / (RAMP_S * RATE))
