"""`barge_in` is never true while the microphone is muted for want of the agent's audio."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import SHORT, STARTS, STOPS, streamed
from tests.support.speech import hiss
from vap_edge import Model, Pipeline
from vap_edge.requests import Reset


def talk(pipeline, seconds, agent=0.0):
    """A loud microphone, which the toy model takes for a voice."""
    count = round(seconds * 16_000)
    both = np.stack([hiss(count, -20), agent * np.resize(SHORT, count)], axis=1)
    return pipeline.push(both[:, : pipeline.channels])


def test_streamed_audio_that_a_reset_has_dropped_is_no_reference(toy_model):
    with Pipeline(toy_model) as pipeline:
        pipeline.send(streamed(SHORT))
        talk(pipeline, 1)
        assert pipeline.status().barge_in
        pipeline.send(Reset())
        pipeline.send(STARTS)
        assert not pipeline.status().barge_in
        pipeline.send(streamed(SHORT))
        assert pipeline.status().barge_in


def test_a_silent_channel_is_no_reference_until_it_carries_the_agent(toy_model):
    with Pipeline(toy_model, channels=2) as pipeline:
        assert pipeline.barge_in
        pipeline.send(STARTS)
        talk(pipeline, 1)
        assert not pipeline.barge_in
        pipeline.send(STOPS)
        talk(pipeline, 3)
        assert not pipeline.barge_in
        talk(pipeline, 1, agent=1.0)
        assert pipeline.barge_in


@pytest.fixture(scope="module")
def model(toy_model):
    return Model(toy_model)


steps = st.sampled_from([STARTS, STOPS, Reset(), "audio"]) | st.sampled_from([1, 5, 40, 90])


@given(st.lists(steps, max_size=12), st.sampled_from([1, 2]))
def test_whenever_barge_in_is_true_the_user_is_heard(model, script, channels):
    with Pipeline(model, channels=channels, config={"audio": {"cancel_echo": False}}) as pipeline:
        for step in script:
            if step == "audio" and channels == 1:
                pipeline.send(streamed(SHORT[:8000]))
            elif step == "audio":
                talk(pipeline, 0.4, agent=1.0)
            elif isinstance(step, int):
                for _ in range(step):
                    before = pipeline.barge_in
                    frame = talk(pipeline, 0.04)[0]
                    assert frame.vad[0] > 0.5 or not (before and pipeline.barge_in)
            else:
                pipeline.send(step)
