import numpy as np
import pytest

from vap_edge.sources.follower import SLACK_S, Follower

RATE, PERIOD = 8000, 80


@pytest.mark.parametrize("drift", [-200e-6, 150e-6])
def test_a_second_clock_is_followed_with_no_break(drift):
    """The second device gives a 1 Hz sine in whole periods, up to 5 ms late. Its phase shows the delay."""
    follower, given, out = Follower(RATE, RATE), 0, []
    for step, late_s in enumerate(np.random.default_rng(0).uniform(0, 0.005, 7500), 1):
        captured = int((step * 0.04 - late_s) * RATE * (1 + drift)) // PERIOD * PERIOD
        samples = np.sin(2 * np.pi * np.arange(given, captured) / RATE / (1 + drift)).astype(np.float32)
        out.append(follower.follow(samples, 320))
        given = captured
    out = np.concatenate(out)[RATE:]
    assert np.abs(np.diff(out)).max() < 7 / RATE
    delays_s = -np.angle(1j * np.fft.rfft(out.reshape(-1, RATE))[:, 1]) / (2 * np.pi)
    assert np.ptp(delays_s) < 0.01  # unfollowed, it would slide by 45 ms or more
    assert np.abs(delays_s - SLACK_S).max() < 0.025
    assert follower.drift == pytest.approx(drift, abs=20e-6)


def test_it_finds_its_place_again_after_a_pause_and_a_burst():
    follower = Follower(RATE, RATE)
    assert not follower.follow(None, 320).any()
    follower.follow(np.full(RATE, 0.5, np.float32), 320)
    out = [follower.follow(np.ones(320, np.float32), 320) for _ in range(3)]
    assert out[-1] == pytest.approx(1, abs=0.01)
