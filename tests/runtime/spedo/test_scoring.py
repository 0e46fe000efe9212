"""The fast code against the definitions, written out frame by frame."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.groups import chronogram, chronograms, meeting
from vap_edge.errors import InputError
from vap_edge.spedo.baselines import multi_port, oracle
from vap_edge.spedo.fitting import Recipe, choose_speakers, fit, independent_recipe
from vap_edge.spedo.scoring import leave_one_out, pooled, score

corpora = st.lists(chronograms(30), min_size=2, max_size=3)
recipes = st.builds(
    Recipe,
    order=st.integers(1, 9),
    kmax=st.integers(1, 5),
    skip=st.integers(0, 4),
    backoff=st.booleans(),
    min_count=st.integers(1, 6),
    bridge_frames=st.integers(0, 2),
)


def state(talk, frame):
    return tuple(talk.active[:, frame].tolist()) if frame >= 0 else (False,) * len(talk.active)


def moves(talk):
    return [(state(talk, frame - 1), state(talk, frame)) for frame in range(talk.active.shape[1])]


def expected(steps):
    """The score of (probability, participants, whether anybody changed) for each step."""
    steps = list(steps)
    totals = []
    for chosen in (steps, [step for step in steps if step[2]]):
        totals += [-sum(math.log(p) for p, _, _ in chosen), sum(size for _, size, _ in chosen)]
    return pytest.approx(totals, rel=1e-6, abs=1e-6)


def held_out(corpus):
    return [(talk, corpus[:index] + corpus[index + 1 :]) for index, talk in enumerate(corpus)]


@given(corpora, st.integers(1, 6), st.integers(1, 4), st.integers(0, 4))
@settings(max_examples=40)
def test_spedo_follows_the_paper(corpus, order, kmax, skip):
    def events(talk):
        for frame, (before, now) in enumerate(moves(talk)):
            past = [state(talk, frame - skip - age) for age in range(1, order)]
            for k, spoke in enumerate(now):
                yield tuple((q[k], min(sum(q) - q[k], kmax - 1)) for q in past), spoke, before != now

    steps = []
    for talk, rest in held_out(corpus):
        seen = Counter(event[:2] for other in rest for event in events(other))
        for context, spoke, changed in events(talk):
            total = seen[context, True] + seen[context, False] + 0.002
            steps.append(((seen[context, spoke] + 0.001) / total, 1, changed))
    recipe = Recipe(order=order, kmax=kmax, skip=skip, backoff=False, bridge_frames=0)
    assert list(leave_one_out(corpus, recipe)) == expected(steps)


@given(corpora, st.integers(1, 4))
@settings(max_examples=25)
def test_the_multi_port_model_follows_the_paper(corpus, kmax):
    def kind(before, now):
        return tuple(min(sum(q), kmax) for q in (before, map(min, before, now), now))

    steps = []
    for talk, rest in held_out(corpus):
        seen = Counter(kind(*move) for other in rest for move in moves(other))
        for before, now in moves(talk):
            kinds = Counter(kind(before, after) for after in itertools.product((0, 1), repeat=len(now)))
            share = (seen[kind(before, now)] + 0.001) / kinds[kind(before, now)]
            steps.append((share / sum(seen[other] + 0.001 for other in kinds), len(now), before != now))
    assert list(multi_port(corpus, kmax)) == expected(steps)


@given(chronograms())
def test_the_oracle_is_the_conversations_own_bigram(talk):
    pairs, firsts = Counter(moves(talk)), Counter(before for before, _ in moves(talk))
    steps = ((pairs[a, b] / firsts[a], len(a), a != b) for a, b in moves(talk))
    assert list(oracle([talk])) == expected(steps)


@given(corpora, recipes)
@settings(max_examples=60)
def test_leaving_one_out_equals_fitting_again(corpus, recipe):
    refitted = pooled(score(fit(rest, recipe), [talk]) for talk, rest in held_out(corpus))
    assert leave_one_out(corpus, recipe) == pytest.approx(refitted)


@given(corpora, recipes, st.randoms())
@settings(max_examples=40)
def test_the_order_of_participants_changes_nothing(corpus, recipe, random):
    shuffled = [
        t._replace(active=t.active[random.sample(range(len(t.active)), len(t.active))]) for t in corpus
    ]
    assert np.array_equal(fit(corpus, recipe).probabilities, fit(shuffled, recipe).probabilities)
    assert leave_one_out(corpus, recipe) == leave_one_out(shuffled, recipe)
    assert multi_port(corpus, recipe.kmax) == multi_port(shuffled, recipe.kmax)
    assert oracle(corpus) == pytest.approx(oracle(shuffled))


def test_back_off_makes_a_long_history_help_where_it_would_hurt():
    corpus = [meeting(seed) for seed in range(6)]
    smoothed, independent, raw = (
        leave_one_out(corpus, recipe).perplexity
        for recipe in (Recipe(), independent_recipe(), Recipe(backoff=False))
    )
    assert smoothed < independent < raw


def test_no_probability_is_zero():
    table = fit([chronogram("." * 500, "#" * 500)], Recipe(min_count=1))
    assert 0 < table.probabilities.min() <= table.probabilities.max() < 1


def test_speakers_are_chosen_by_how_much_they_talk():
    talk = [chronogram("####", "#...", "##..", "###.")]
    assert choose_speakers(talk, "most", 0.5)[0].tolist() == [True, False, False, True]
    assert choose_speakers(talk, "least", 0.01)[0].tolist() == [False, True, False, False]


@pytest.mark.parametrize("options", [{"order": 10**9}, {"order": 30, "kmax": 4}, {"kmax": 0}, {"skip": -1}])
def test_a_model_past_the_limits_is_refused(options):
    with pytest.raises(InputError, match="give"):
        Recipe(**options)
