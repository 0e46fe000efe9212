import dataclasses
import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.groups import chronogram, chronograms, meeting, shipped
from vap_edge.spedo.fitting import Recipe, fit
from vap_edge.spedo.forecast import Forecaster, replay


@functools.cache
def table(order, kmax, bridge_frames):
    return fit(
        [meeting(0)], Recipe(order=order, kmax=kmax, min_count=5, bridge_frames=bridge_frames, horizons=20)
    )


tables = st.builds(table, st.sampled_from([1, 2, 6, 21]), st.integers(1, 3), st.sampled_from([0, 2]))


def offline(table, active):
    """[participants, frames, horizons]: the chances after each frame, as scoring finds them."""
    keys = table.coding.keys(np.pad(active, ((0, 0), (0, 1))))[:, 1:]
    return table.probabilities[table.tree.find(keys)]


def last(*rows, table=None):
    return list(replay(Forecaster(table or shipped()), chronogram(*rows)))[-1]


@given(chronograms(), tables)
@settings(max_examples=60)
def test_live_agrees_with_offline(talk, table):
    for frame, forecast in enumerate(replay(Forecaster(table, agent="a"), talk)):
        # Live, a pause that is still short is taken to be one that speech will end.
        hoped = talk._replace(
            active=np.pad(talk.active[:, : frame + 1], ((0, 0), (0, 1)), constant_values=True)
        )
        expected = offline(table, hoped.bridged(table.bridge_frames).active)[:, frame]
        assert np.allclose([forecast.p_speaking[name] for name in talk.participants], expected, atol=1e-6)


@given(chronograms(), tables)
@settings(max_examples=40)
def test_the_answers_are_the_models_own_chance_that_nobody_else_speaks(talk, table):
    table = dataclasses.replace(table, bridge_frames=0)
    forecast = list(replay(Forecaster(table, agent="a"), talk))[-1]
    for agent_speaks, answer in ((True, forecast.p_collision), (False, forecast.p_floor_taken)):
        future = np.pad(talk.active, ((0, 0), (0, 10)))
        future[0, -10:] = agent_speaks
        assert answer == pytest.approx(1 - np.prod(1 - offline(table, future)[1:, -11:-1, 0]), abs=1e-6)


@given(chronograms(), st.randoms())
@settings(max_examples=40)
def test_the_order_of_participants_changes_nothing(talk, random):
    rows = random.sample(range(len(talk.active)), len(talk.active))
    shuffled = talk._replace(
        participants=tuple(talk.participants[row] for row in rows), active=talk.active[rows]
    )
    forecaster = Forecaster(shipped())
    assert list(replay(forecaster, talk)) == list(replay(forecaster, shuffled))


def test_one_instant_is_as_in_the_whole_replay():
    forecaster, talk = Forecaster(shipped()), meeting(3, 30)
    whole = list(replay(forecaster, talk))
    for frame in range(0, 300, 23):
        assert list(replay(forecaster, talk, (frame + 1) / 10)) == [whole[frame]]


def test_joining_late_equals_having_listened_and_leaving_changes_nobodys_past():
    late, early = Forecaster(shipped()), Forecaster(shipped())
    early.join("b")
    for speaking in [["a"]] * 8 + [["b"]] * 5:
        forecasts = late.step(speaking, 0), early.step(speaking, 0)
    assert forecasts[0] == forecasts[1]
    late.leave("a")
    gone, stayed = late.step(["b"], 0).p_speaking, early.step(["b"], 0).p_speaking
    assert gone == {name: row for name, row in stayed.items() if name != "a"}


def test_the_answers_follow_the_conversation():
    quiet = "." * 30
    talking, paused = last("#" * 30, quiet, quiet), last("#" * 24 + "." * 6, quiet, quiet)
    assert talking.p_collision > 0.9
    assert talking.best_start_s >= 0.5
    assert paused.p_collision < 0.4 < paused.p_floor_taken
    assert paused.best_start_s == 0
    assert last(quiet, quiet, quiet).p_floor_taken < paused.p_floor_taken


@pytest.mark.parametrize("skip", [0, 2, 30])
def test_a_table_of_one_horizon_still_forecasts_two_seconds(skip):
    bigram = fit([meeting(0)], Recipe(order=2, kmax=3, skip=skip))
    talking, listening = (last("####", "....", table=bigram).p_speaking[name] for name in "ab")
    assert len(talking) == 20
    assert talking[0] > talking[-1] > listening[-1] > listening[0]
