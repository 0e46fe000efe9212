import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.speech import one_turn
from vap_edge import Pipeline
from vap_edge.requests import GetStatus
from vap_edge.service import inference
from vap_edge.service.inference import Inference
from vap_edge.service.pace import PaceWatch
from vap_edge.sources.ring import Audio, Loss, Problem, Ring


def heard(model, *writes):
    """What the inference thread publishes, given audio that was all captured before it could run."""
    ring, batches = Ring(16_000, 1, 1.0), []
    for samples in writes:
        ring.write(samples[:, None], 0.0)
    ring.close()
    with Pipeline(model) as pipeline:
        Inference(pipeline, ring, batches.append).run(threading.Event())
    return [(message.type, message.t) for batch in batches for message in batch.messages]


def test_nan_from_a_device_is_one_fault_and_poisons_nothing(toy_model):
    assert heard(toy_model, np.zeros(640), np.full(1280, np.nan), np.zeros(640)) == [
        ("frame", 0.04),
        ("fault", 0.04),
        ("gap", 0.08),
        ("gap", 0.12),
        ("recovered", 0.16),
        ("frame", 0.16),
    ]


def test_inference_that_falls_behind_skips_to_the_present(toy_model):
    assert heard(toy_model, *[np.zeros(640)] * 76) == [("gap", 3.0), ("frame", 3.04)]


def test_a_model_that_stalls_for_three_seconds_loses_both_channels_alike(toy_model):
    ring, frames = Ring(16_000, 2, 1.0), []
    noise = np.random.default_rng(0).normal(0, 0.1, 81 * 640) * np.resize([1, 1, 0], 81).repeat(640)
    voiced = np.stack([noise, noise], axis=1)
    first, *rest = np.split(voiced, 81)

    def publish(batch):
        frames.extend(batch.messages)
        while rest:  # all captured while the first block's result is held up
            ring.write(rest.pop(0), 0.0)
        ring.close()

    ring.write(first, 0.0)
    config = {"audio": {"agent_channel": 1, "cancel_echo": False}}
    with Pipeline(toy_model, channels=2, config=config) as pipeline:
        Inference(pipeline, ring, publish).run(threading.Event())
    _, gap, *later = (message for message in frames if message.type in ("frame", "gap"))
    assert (gap.lost_s, later[-1].t) == (3.0, 3.24)
    assert all(frame.vad[0] == frame.vad[1] for frame in later)
    assert {frame.vad[0] > 0.5 for frame in later} == {True, False}


def test_the_backlog_of_a_device_that_comes_back_is_not_blamed_on_the_model(toy_model, monkeypatch):
    monkeypatch.setattr(inference.time, "monotonic", lambda: 100.0)
    block, burst = Audio(np.zeros((640, 1), np.float32), 100.0), Loss(1.0, None, outrun=True)
    items, told = [Loss(4.0, Problem("device_stalled", "")), *[block, burst] * 4, block], []

    class ScriptedRing:
        def read(self, count):
            if not items:
                raise EOFError
            return items.pop(0)

    with Pipeline(toy_model) as pipeline:
        thread = Inference(
            pipeline, ScriptedRing(), lambda batch: told.extend(batch.messages), pace=PaceWatch()
        )
        thread.run(threading.Event())
    assert [message.code for message in told if message.type == "fault"] == ["device_stalled"]


@pytest.fixture
def rig(toy_model, monkeypatch):
    """Each step takes `step_s` of a simulated clock. The test's thread is the capture thread."""
    rig = SimpleNamespace(ring=Ring(16_000, 1, 1.0), told=[], now=1.0, step_s=0.001)
    monkeypatch.setattr(inference, "time", SimpleNamespace(monotonic=lambda: rig.now))

    def publish(batch):
        rig.told += batch.messages
        rig.now += rig.step_s

    with Pipeline(toy_model) as pipeline:
        rig.inference = Inference(pipeline, rig.ring, publish)
        rig.ring.after_write = rig.inference.step_if_idle
        yield rig


def frames_after(rig, *counts):
    for count in counts:
        rig.ring.write(np.zeros((count, 1), np.float32), 0.0)
    return len(rig.told)


def test_the_capture_thread_takes_each_block_itself_but_no_backlog_and_none_ahead_of_a_request(rig):
    assert [frames_after(rig, count) for count in (320, 320, 640, 3 * 640)] == [0, 1, 2, 3]
    rig.ring.wait()  # the inference thread has been called for the rest
    rig.inference.submit(GetStatus(), None)
    assert frames_after(rig, 640) == 3


def test_after_a_slow_step_the_capture_thread_only_captures_for_a_while(rig):
    rig.step_s = 0.05
    assert frames_after(rig, 640, 640, 640) == 1
    rig.now += 31
    assert frames_after(rig, 640) == 2


@pytest.mark.parametrize("seed", range(5))
def test_the_messages_are_the_same_whichever_thread_takes_each_block(rig, toy_model, seed):
    rng, audio = np.random.default_rng(seed), one_turn()[:, None]
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(rig.inference.run, threading.Event())
        for piece in np.split(audio, np.sort(rng.integers(0, len(audio), 100))):
            rig.ring.write(piece, 0.0, wait=True)
            if rng.random() < 0.2:
                rig.inference.submit(GetStatus(), None)
        rig.ring.close()
        running.result()
    with Pipeline(toy_model) as pipeline:
        assert rig.told == pipeline.push(audio)
