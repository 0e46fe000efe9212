import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge.model import objective


def state(user, agent):
    return sum(2**bit for bit, active in enumerate(user + agent) if active == "1")


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(1, 45)), max_size=12))
def test_labels_follow_the_definition(stretches):
    activity = np.array([pair for *pair, frames in stretches for _ in range(frames)], bool).reshape(-1, 2)
    expected = []
    for frame in range(len(activity) - 100):
        bins = np.split(activity[frame + 1 : frame + 101], [10, 30, 60])
        expected.append(state(*("".join(str(int(b[:, who].mean() >= 0.5)) for b in bins) for who in (0, 1))))
    assert objective.labels(activity).tolist() == expected


def test_the_codebook_inverts_the_index():
    assert objective.CODEBOOK[state("1001", "0100")].tolist() == [[1, 0, 0, 1], [0, 1, 0, 0]]


@pytest.mark.parametrize(
    ("subset", "own", "other"),
    [
        (objective.SILENCE_SUBSET, "0011 0111 1011 1111", "0000"),
        (objective.ACTIVE_SUBSET, "0011 0111 1011 1111", "0000 1000 1100"),
        (objective.BACKCHANNEL_SUBSET, "1000 0100 0010 1100 1010 0110 1110", "0011 0111 1011 1111"),
    ],
)
def test_subsets(subset, own, other):
    pairs = [(x, y) for x in own.split() for y in other.split()]
    assert set(np.flatnonzero(subset[:, 0])) == {state(x, y) for x, y in pairs}
    assert set(np.flatnonzero(subset[:, 1])) == {state(y, x) for x, y in pairs}
