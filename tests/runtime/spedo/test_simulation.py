import numpy as np
import pytest

from tests.support.groups import meeting, shipped
from vap_edge.labels.annotations import runs
from vap_edge.spedo.fitting import Recipe, choose_speakers, fit
from vap_edge.spedo.simulation import simulate


def test_the_seed_decides_and_the_order_of_participants_does_not():
    assert np.array_equal(meeting(1, 60, "abc").active, meeting(1, 60, "cab").active)
    assert not np.array_equal(meeting(1, 60, "abc").active, meeting(2, 60, "abc").active)


@pytest.mark.parametrize("skip", [0, 3])
def test_fitting_a_simulation_gives_its_table_back(skip):
    recipe = Recipe(order=2, kmax=2, skip=skip)
    table = fit([meeting(0), meeting(1)], recipe)
    again = fit([simulate(dict.fromkeys("abcd", table), 7200)], recipe)
    rarer = [np.minimum(one.probabilities[1:], 1 - one.probabilities[1:]) for one in (table, again)]
    assert np.allclose(*rarer, rtol=0.2)


def test_a_slow_responder_does_not_stutter():
    slow = fit([meeting(0), meeting(1)], Recipe(order=2, skip=3))
    talk = simulate({"a": shipped(), "b": shipped(), "slow": slow}, 1800)
    assert np.median(np.diff(runs(talk.active[2]))) >= 10


def test_personalities_show():
    corpus = [meeting(seed, 120) for seed in range(20)]
    tables = {
        who: fit(corpus, Recipe(order=3), choose_speakers(corpus, who, 0.2)) for who in ("least", "most")
    }
    least, most = simulate(tables, 3600).active.mean(axis=1)
    assert most > 2 * least
