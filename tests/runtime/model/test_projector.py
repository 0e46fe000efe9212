import numpy as np
import pytest

from vap_edge.model.projector import READERS

USER_SPEAKS, AGENT_SPEAKS, AGENT_CUTS_IN, USER_CUTS_IN, USER_MURMURS = 15, 240, 193, 28, 241


def read(vad, chances, head="stereo"):
    logits = np.full(256 if head == "stereo" else 16, -80, np.float32)
    logits[list(chances)] = np.log(list(chances.values()))
    return READERS[head]({"logits": logits, "vad": np.array(vad, np.float32)})


@pytest.mark.parametrize(
    ("vad", "user", "agent"),
    [([0, 0], 0.1, 0.2), ([1, 0], 0.1, 0.2 + 0.3), ([0, 1], 0.1 + 0.4, 0.2), ([1, 1], 0.1 + 0.4, 0.2 + 0.3)],
)
def test_p_next_compares_the_subsets_for_who_is_speaking(vad, user, agent):
    chances = {USER_SPEAKS: 0.1, AGENT_SPEAKS: 0.2, AGENT_CUTS_IN: 0.3, USER_CUTS_IN: 0.4}
    assert read(vad, chances).p_next == pytest.approx((user / (user + agent), agent / (user + agent)))


def test_p_now_p_future_and_backchannels():
    projection = read([0, 1], {USER_MURMURS: 0.5, AGENT_SPEAKS: 0.5})
    assert projection.p_now == pytest.approx((0.2, 0.8), abs=1e-5)
    assert projection.p_future == pytest.approx((0, 1), abs=1e-5)
    assert projection.p_backchannel == pytest.approx((0.5, 0))


def test_a_model_sure_of_silence_favours_nobody():
    assert read([0, 0], {0: 1}).p_next == pytest.approx((0.5, 0.5))


def test_mono_activity_is_weighted_by_the_length_of_each_bin():
    projection = read([1], {0b1001: 1}, "mono")
    assert (projection.p_active_now, projection.p_active_future) == pytest.approx((0.2 / 0.6, 0.8 / 1.4))
    assert projection.p_next is None
