"""A model that rests and coasts, beside one that hears each hop as it comes."""

from itertools import groupby

import numpy as np
import pytest

from tests.support.released import FROZEN_LITE
from tests.support.speech import hiss, placed, said
from vap_edge import Model, Pipeline
from vap_edge.errors import BackendError
from vap_edge.model.backends.onnx_graph import BoundGraph
from vap_edge.model.backends.onnx_runtime import ChannelEncoder
from vap_edge.model.backlog import Backlog
from vap_edge.model.projector import Projector
from vap_edge.model.refiner import Refiner
from vap_edge.model.rest import RestingProjector
from vap_edge.model.steadiness import Steadiness

HOP = 640
TURN = said("user", "turn")[:24_000]


@pytest.fixture
def runs(monkeypatch):
    """Grows with each run of any graph."""
    calls, run = [], BoundGraph.run
    monkeypatch.setattr(BoundGraph, "run", lambda graph: (calls.append(graph), run(graph)))
    return calls


def room(seconds, *sounds, level_db=-60):
    track = placed(seconds, *sounds)
    return track + hiss(len(track), level_db)


def hops(*channels):
    return np.stack(channels).reshape(len(channels), -1, HOP).swapaxes(0, 1).copy()


def test_an_empty_room_runs_no_graph_and_each_hop_has_its_frame_at_once(runs):
    with Pipeline() as pipeline:
        first, *others = room(10).reshape(10, -1)
        pipeline.push(first)
        runs.clear()
        for block in np.reshape(others, (-1, HOP)):
            (frame,) = pipeline.push(block)
            assert frame.t == pipeline.t
            assert max(frame.vad) < 0.1
    assert not runs


@pytest.mark.parametrize("model", ["lite", FROZEN_LITE])
@pytest.mark.parametrize(("speaker", "level_db"), [(0, -60), (0, -38), (1, -60)])
def test_a_voice_after_a_rest_is_heard_exactly_as_with_none(model, speaker, level_db, runs):
    # A rest that is longer than the backlog, a short one, and one in which the backlog is heard on the way.
    talk = room(20, (5.01, TURN), (9.5, TURN), (18, TURN), level_db=level_db)
    blocks = hops(*np.roll([talk, 0 * talk], speaker, axis=0))
    model = Model(model)
    resting, working = RestingProjector(model, 0.35, 1.0, coast_s=0), Projector(model)
    expected = np.array([(*(p := working.step(block)).vad, p.shift) for block in blocks])
    found, rested = [], 0
    for block in blocks:
        runs.clear()
        found.append((*(p := resting.step(block)).vad, p.shift))
        rested += not runs
    voiced = expected[:, speaker] > 0.35
    assert rested > 200
    assert voiced.sum() > 60
    np.testing.assert_array_equal(np.array(found)[:, speaker] > 0.35, voiced)
    np.testing.assert_array_equal(np.array(found)[voiced, :2], expected[voiced, :2])
    np.testing.assert_allclose(np.array(found)[voiced, 2], expected[voiced, 2], atol=0.05)


@pytest.mark.parametrize(("coast_s", "first", "count"), [(0, "speech_start", 120), (0.2, "speech_end", 90)])
def test_no_frame_is_repeated_in_a_pause_nor_in_speech_unless_it_may_coast(coast_s, first, count):
    decisions = {"timeout_s": 4.0, "take_threshold": 1.0, "coast_s": coast_s}
    with Pipeline(config={"decisions": decisions}) as pipeline:
        messages = pipeline.push(room(8, (1, TURN)))
    start, end = (next(m.t for m in messages if m.type == kind) for kind in (first, "take_turn"))
    shifts = [m.shift for m in messages if m.type == "frame" and start <= m.t <= end]
    assert len(set(shifts)) == len(shifts) > count


@pytest.mark.parametrize("seed", range(4))
def test_coasting_spares_the_encoder_and_moves_no_edge_of_speech(seed, runs):
    rng = np.random.default_rng(seed)
    user = room(24, *((start + rng.random(), TURN) for start in (1, 3.5, 13, 19)), level_db=-70 + 8 * seed)
    blocks = np.stack([user, placed(24, (10, said("agent", "turn")), (12, said("agent", "turn")))], axis=1)
    found, woken = [], []
    for coast_s in (0, 0.2):
        with Pipeline(channels=2, config={"decisions": {"coast_s": coast_s}}) as pipeline:
            found.append([])
            woken.append(0)
            for block in blocks.reshape(-1, HOP, 2):
                runs.clear()
                frame, *events = pipeline.push(block)
                assert {message.t for message in (frame, *events)} == {pipeline.t}
                found[-1] += [event for event in events if event.type not in ("prepare", "hold", "cancel")]
                woken[-1] += len(runs) > 1
    assert woken[1] < 0.7 * woken[0]
    assert {"speech_end", "take_turn", "duck"} <= {event.type for event in found[0]}
    for exact, coasted in zip(*found, strict=True):
        assert exact.type == coasted.type
        assert coasted.t == pytest.approx(exact.t, abs=0.09 if exact.type == "take_turn" else 0)


def test_a_repeated_frame_is_never_older_than_coast_s_while_somebody_speaks():
    with Pipeline() as pipeline:
        frames = [m for m in pipeline.push(room(6, (1, said("user", "turn")))) if m.type == "frame"]
    repeats = [len([*same]) for vad, same in groupby(frame.vad[0] for frame in frames) if vad > 0.5]
    assert max(repeats) == 1 + round(0.2 / 0.04)


def test_a_noise_that_ended_long_ago_leaves_no_trace():
    def shifts(before):
        with Pipeline() as pipeline:
            pipeline.push(before)
            messages = pipeline.push(placed(24, (20, TURN)))
        return [m.shift for m in messages if m.type == "frame"][-100:]

    np.testing.assert_allclose(shifts(room(20, level_db=-50)), shifts(placed(20)), atol=1e-5)


def test_the_agents_flag_wakes_the_model():
    with Pipeline() as pipeline:
        pipeline.push(room(2))
        pipeline.send({"type": "agent", "speaking": True})
        assert pipeline.push(room(0.04))[0].vad[1] == 1


def test_a_model_that_fails_does_not_hide_it_by_resting(monkeypatch):
    def fail(_):
        raise BackendError("broken")

    with Pipeline() as pipeline:
        pipeline.push(room(1))
        monkeypatch.setattr(BoundGraph, "run", fail)
        for block in room(1, level_db=-40).reshape(-1, HOP):
            with pytest.raises(BackendError, match="broken"):
                pipeline.push(block)


def test_rest_depends_on_neither_the_size_of_a_push_nor_an_earlier_stream():
    audio = room(9, (4, TURN))
    cuts = np.sort(np.random.default_rng(0).integers(0, len(audio), 300))
    with Pipeline() as pipeline:
        whole = pipeline.push(audio)
        pipeline.reset()
        assert [message for piece in np.split(audio, cuts) for message in pipeline.push(piece)] == whole


def test_a_refiner_hears_a_lead_in_and_catches_up_in_a_few_steps(runs):
    model, audio = Model(), np.zeros((1, HOP), np.float32)
    graph, blocks = model.manifest.voice_encoder, hops(room(2, (0.7, TURN)))
    features, stand_in = np.zeros((2, 1, 1, 3), np.float32)
    refiner = Refiner(ChannelEncoder(model.weights, graph, audio), features, stand_in)
    counts, stood_in = [], []
    for index, block in enumerate(blocks):
        runs.clear()
        refiner.add(block, resting=index < 20)
        if index >= 20:
            refiner.refine()
        counts.append(len(runs))
        stood_in.append(not features.any())
    assert counts == [0] * 20 + [3] * 7 + [1] * 23
    assert stood_in == [True] * 26 + [False] * 24
    plain = ChannelEncoder(model.weights, graph, audio)
    plain.run_on(blocks[6:])
    np.testing.assert_array_equal(features, plain.features)


@pytest.mark.parametrize("slope", [0, 1, 2])
@pytest.mark.parametrize("hz", [300, 1000, 5000])
def test_any_steady_noise_is_steady_until_a_faint_tone_begins(slope, hz):
    time_s, bins_hz = np.arange(HOP * 250) / 16_000, np.fft.rfftfreq(HOP * 250, 1 / 16_000)
    noise = np.fft.irfft(np.fft.rfft(hiss(len(time_s), 0)) / np.maximum(bins_hz, 30) ** (slope / 2))
    noise = 1e-3 * (noise / noise.std() + np.sin(2 * np.pi * 50 * time_s)) + 0.005
    tone = 1.4e-3 * np.sin(2 * np.pi * hz * time_s) * (time_s >= 8)
    steadiness = Steadiness(HOP)
    counts = [steadiness.hear(block) for block in (noise + tone).astype(np.float32).reshape(-1, HOP)]
    assert counts[:201] == [*range(1, 201), 1]


def test_a_backlog_is_a_queue_that_drops_its_oldest():
    backlog, expected = Backlog(5, (1,)), []
    for value, adds in enumerate(np.random.default_rng(0).random(300) < 0.6):
        if adds:
            backlog.add(np.float32([value]))
            expected = [*expected, value][-5:]
        elif expected:
            assert backlog.take() == expected.pop(0)
        assert (len(backlog), backlog.full) == (len(expected), len(expected) == 5)
