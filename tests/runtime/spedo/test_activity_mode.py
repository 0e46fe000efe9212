"""Group mode on `activity` messages, through the pipeline and the service."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.commands import PATIENCE_S, read_until
from tests.support.groups import chronograms, shipped
from tests.support.speech import hiss, one_turn, to_int16
from vap_edge import Pipeline, VapEdgeError
from vap_edge.ipc.wire import decode_message, encode
from vap_edge.requests import AgentAudio
from vap_edge.service.child import ChildService
from vap_edge.spedo.forecast import Forecaster, replay


def grouped(**settings):
    return Pipeline(config={"group": {"source": "activity", **settings}})


@pytest.fixture(scope="module")
def shared():
    with grouped() as pipeline:
        yield pipeline


def wait(pipeline, seconds):
    return pipeline.push(np.zeros(round(seconds * 16_000), np.float32))


def say(pipeline, seconds, *speaking, **more):
    return pipeline.send({"type": "activity", "speaking": list(speaking), **more}) + wait(pipeline, seconds)


def events(messages):
    return [m.type for m in messages if m.type not in ("group", "prepare", "speech_start", "speech_end")]


def members(messages):
    return set([m for m in messages if m.type == "group"][-1].p_speaking) - {"agent"}


@given(chronograms(), st.integers(1, 1600))
@settings(max_examples=30)
def test_messages_give_what_the_same_conversation_gives_offline(shared, talk, piece):
    shared.reset()
    talk = talk._replace(participants=("agent", *talk.participants[1:]))
    live = []
    for frame in talk.active.T:
        speaking = [name for name, speaks in zip(talk.participants, frame, strict=True) if speaks]
        live += say(shared, piece / 16_000, *speaking, present=talk.participants)
        live += wait(shared, (1600 - piece) / 16_000)
    offline = list(replay(Forecaster(shipped()), talk))
    assert [message for message in live if message.type == "group"] == offline
    assert decode_message(encode(offline[-1])) == offline[-1]


steps = st.one_of(
    st.builds(
        lambda who: {"type": "activity", "speaking": who}, st.lists(st.sampled_from(["a", "b", "agent"]))
    ),
    st.builds(
        lambda who: {"type": "activity", "speaking": [], "present": who}, st.lists(st.sampled_from("abc"))
    ),
    st.sampled_from(
        [{"type": "agent", "speaking": True}, {"type": "agent", "speaking": False}, {"type": "reset"}]
    ),
    st.integers(1, 20_000),
    st.sampled_from([0.03, 11.0]),
)


def follow(pipeline, script, size):
    """From a fresh start. Each run of samples is half noise and half silence, pushed `size` at a time."""
    pipeline.reset()
    messages = []
    for step in script:
        if isinstance(step, dict):
            messages += pipeline.send(step)
        elif isinstance(step, float):
            messages += pipeline.skip(step)
        else:
            samples = hiss(step, -20) * (np.arange(step) < step / 2)
            for start in range(0, step, size):
                messages += pipeline.push(samples[start : start + size])
    return messages


@given(st.lists(steps, max_size=25), st.integers(100, 5000))
@settings(max_examples=60)
def test_block_sizes_change_nothing_and_every_offer_is_sound(shared, script, size):
    messages = follow(shared, script, size)
    assert messages == follow(shared, script, 20_000)
    assert [message.t for message in messages] == sorted(message.t for message in messages)
    for before, message in itertools.pairwise(messages):
        if message.type == "take_turn":
            assert before.type == "group"
            assert not before.speaking


def test_the_floor_opens_only_when_everybody_has_stopped_and_closes_when_anybody_starts():
    with grouped() as pipeline:
        assert events(say(pipeline, 3, present=["a", "b", "c"])) == []
        talk = say(pipeline, 2, "a") + say(pipeline, 0.2) + say(pipeline, 1, "a", "b") + say(pipeline, 2, "b")
        assert events(talk) == []
        pause = say(pipeline, 3)
        assert [(m.t, m.reason) for m in pause if m.type == "take_turn"] == [(8.8, "model")]
        holders = [m.floor_holder for m in pause if m.type == "group"]
        assert (holders[0], holders[5], holders[-1]) == (False, True, False)
        assert events(say(pipeline, 1, "c")) == ["cancel"]


def test_a_crowd_is_given_until_the_timeout():
    with grouped() as pipeline:
        messages = say(pipeline, 2, "0", present=list(map(str, range(16)))) + say(pipeline, 3)
    assert [(m.t, m.reason) for m in messages if m.type == "take_turn"] == [(3.5, "timeout")]


@pytest.mark.parametrize("route", ["agent", "agent_audio", "activity"])
def test_the_agent_is_a_participant_and_can_be_interrupted(route):
    with grouped() as pipeline:
        say(pipeline, 1, "a")
        say(pipeline, 1)
        if route == "agent":
            pipeline.send({"type": "agent", "speaking": True})
        elif route == "agent_audio":
            pipeline.send(
                AgentAudio(sample_rate=16_000, pcm=to_int16(np.sin(np.arange(80_000)) / 4).tobytes())
            )
        agent = ["agent"] * (route == "activity")
        messages = say(pipeline, 1.5, *agent)
        assert (messages[-1].speaking, pipeline.state) == (("agent",), "agent")
        assert events(say(pipeline, 0.3, "b", *agent) + say(pipeline, 1, *agent)) == ["duck", "resume"]
        assert events(say(pipeline, 1.5, "a", *agent)) == ["duck", "yield_turn"]


def test_a_diarizer_that_goes_quiet_is_a_fault_and_never_an_open_floor():
    with grouped(stale_after_s=2) as pipeline:
        messages = say(pipeline, 30, "a")
        assert events(messages) == ["fault"]
        assert (messages[-1].t, pipeline.status().faults) == (2.1, ("activity_stale",))
        assert events(say(pipeline, 1)) == ["recovered", "take_turn"]
        # With nobody speaking, there is nothing to withdraw.
        assert events(wait(pipeline, 5)) == ["fault"]
        assert pipeline.state == "offered"


def test_people_join_and_leave():
    with grouped(leave_after_s=5) as pipeline:
        assert members(say(pipeline, 1, "a") + say(pipeline, 4, "b")) == {"a", "b"}
        assert members(say(pipeline, 3, "b")) == {"b"}
        assert members(say(pipeline, 9, present=["c", "d"])) == {"c", "d"}
        for number in range(40):
            messages = say(pipeline, 0.1, f"voice{number}")
        assert members(messages) == {"c", "d", *(f"voice{number}" for number in range(26, 40))}
        pipeline.send({"type": "reset"})
        assert members(wait(pipeline, 0.2)) == set()


def test_the_first_activity_message_turns_a_dyad_into_a_group(toy_model):
    with Pipeline(toy_model) as pipeline:
        pipeline.push(one_turn()[:16_000])
        assert (pipeline.mode, pipeline.state) == ("dyad", "user")
        for bad in ({"speaking": [1]}, {"speaking": "a"}, {}, {"speaking": list(map(str, range(17)))}):
            with pytest.raises(VapEdgeError, match="bad 'activity'"):
                pipeline.send({"type": "activity", **bad})
        assert pipeline.mode == "dyad"
        messages = say(pipeline, 0.2, "a")
        assert (messages[0].type, pipeline.mode) == ("speech_end", "group")
        assert [message.t for message in messages if message.type == "group"] == [1.1, 1.2]


@pytest.mark.parametrize("speaking", [(), ("a",), ("a", "agent")])
def test_once_the_diarizer_has_gone_the_microphone_is_heard_again(toy_model, speaking):
    with Pipeline(toy_model) as pipeline:
        messages = say(pipeline, 1) + pipeline.send({"type": "reset"}) + say(pipeline, 10, *speaking)
        assert pipeline.mode == "group"
        messages += wait(pipeline, 1)
        assert [(m.type, m.t) for m in messages if hasattr(m, "code")] == [
            ("fault", 11.1),
            ("recovered", 11.1),
        ]
        assert "take_turn" not in events(messages)
        assert (pipeline.mode, pipeline.state, pipeline.faults) == ("dyad", "idle", ())
        assert pipeline.status().frames == sum(message.type in ("frame", "group") for message in messages)
        assert "take_turn" in events(pipeline.push(one_turn()))
        assert members(say(pipeline, 0.2, "b")) == {"b"}


@given(st.lists(steps, max_size=25), st.integers(100, 5000))
@settings(max_examples=60)
def test_going_in_and_out_of_a_group_leaves_nothing_open_at_any_block_size(toy_model, script, size):
    with Pipeline(toy_model, config={"group": {"stale_after_s": 0.55}}) as pipeline:
        script = [*script, 16_000]
        messages = follow(pipeline, script, size)
        assert messages == follow(pipeline, script, 20_000)
        assert (pipeline.mode, pipeline.faults) == ("dyad", ())
        messages += pipeline.send({"type": "reset"})
    assert [message.t for message in messages] == sorted(message.t for message in messages)
    for speaker in ("user", "agent"):
        edges = [message.type for message in messages if getattr(message, "speaker", None) == speaker]
        assert edges == ["speech_start", "speech_end"] * (len(edges) // 2)
    ducks = [m.type == "duck" for m in messages if m.type in ("duck", "resume", "yield_turn")]
    assert ducks == [True, False] * (len(ducks) // 2)


def test_the_first_activity_message_imports_and_reads_nothing():
    code = """
import sys, numpy, vap_edge
pipeline = vap_edge.Pipeline()
sys.addaudithook(lambda event, arguments: event in ("import", "open") and print(event, arguments[0]))
pipeline.send({"type": "activity", "speaking": ["ann"]})
print(pipeline.push(numpy.zeros(1600, "int16"))[0].type)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.stdout == "group\n", result.stderr


def test_a_table_is_found_beside_the_config_and_checked_at_the_start(tmp_path):
    (tmp_path / "a.toml").write_text('[group]\ntable = "mine.json"')
    with pytest.raises(VapEdgeError, match=r"mine\.json"):
        Pipeline(config=tmp_path / "a.toml")
    table = {"format_version": 1, "order": 1, "kmax": 1, "contexts": {"": 0.25}}
    (tmp_path / "mine.json").write_text(json.dumps(table))
    with Pipeline(config=tmp_path / "a.toml") as pipeline:
        assert say(pipeline, 0.1, "a")[0].p_speaking["a"][0] == 0.25


def test_the_service_needs_no_device_for_activity_messages():
    with ChildService("--group", "activity") as service, service.connect() as client:
        messages = iter(client)
        assert next(messages).mode == "group"
        client.send({"type": "activity", "speaking": ["ann"], "present": ["ann", "bob", "cy"]})
        assert read_until(messages, "speech_start")[-2].p_speaking.keys() == {"agent", "ann", "bob", "cy"}
        client.send({"type": "activity", "speaking": []})
        read_until(messages, "take_turn")
        client.send({"type": "activity", "speaking": ["bob"]})
        read_until(messages, "cancel")
