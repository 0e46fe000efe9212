"""`Pipeline.user_audio`."""

import numpy as np
import pytest

from tests.support.speech import echo_of, hiss, placed, said
from vap_edge import Pipeline, VapEdgeError


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_it_is_the_users_channel_at_16_khz(toy_model, rate):
    with Pipeline(toy_model, rate) as pipeline:
        pipeline.push(placed(5, (1, said("user", "turn", rate)), rate=rate))
        audio = pipeline.user_audio(1.0, 3.0)
    assert (audio.dtype, audio.shape) == (np.float32, (32_000,))
    expected = placed(2, (0, said("user", "turn")))
    assert max(np.corrcoef(np.roll(audio, -lag), expected)[0, 1] for lag in range(64)) > 0.98


def test_only_the_last_minute_is_kept_and_lost_audio_is_silence(toy_model):
    sound = hiss(16_000 * 70, -20)
    with Pipeline(toy_model) as pipeline:
        pipeline.push(sound[: 16_000 * 65])
        pipeline.skip(1.01)
        pipeline.push(sound[16_000 * 65 :])
        minute = pipeline.user_audio(pipeline.t - 60, pipeline.t + 5)
        expected = np.concatenate([sound[: 16_000 * 65], np.zeros(16_160), sound[16_000 * 65 :]])
        np.testing.assert_allclose(minute, expected[-16_000 * 60 :], atol=1e-4)
        for start, end, cause in (
            (5, 20, "more than 60 s old"),
            (30, 29, "earlier first"),
            (np.nan, 9, "nan"),
        ):
            with pytest.raises(VapEdgeError, match=cause):
                pipeline.user_audio(start, end)


def test_the_next_visitor_does_not_get_the_last_ones_audio(toy_model):
    with Pipeline(toy_model) as pipeline:
        pipeline.push(hiss(16_000, -20))
        pipeline.send({"type": "reset"})
        pipeline.push(hiss(16_000, -20))
        before, after = pipeline.user_audio(-1, 2).reshape(2, -1)
        assert (before.any(), after.any()) == (False, True)
        pipeline.reset()
        assert not len(pipeline.user_audio(0, 2))


def test_the_agents_echo_is_not_in_it():
    agent = placed(12, *((start, said("agent", "turn")) for start in (0.5, 4, 8)))
    echo = echo_of(agent, 0.05) + hiss(len(agent))
    with Pipeline(channels=2) as pipeline:
        pipeline.push(np.stack([echo, agent], axis=1))
        assert pipeline.user_audio(4, 12).std() < echo[64_000:].std() / 30
    with Pipeline() as pipeline:
        pipeline.send({"type": "agent", "speaking": True})
        pipeline.push(echo)
        assert not pipeline.user_audio(0, 12).any()
