"""Lost and late audio, on a simulated clock."""

import logging
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from vap_edge import Pipeline
from vap_edge.service import inference
from vap_edge.service.pace import PaceWatch
from vap_edge.sources.ring import Loss, Problem, Ring

BLOCK, BLOCK_S = np.zeros((640, 1), np.float32), 0.04


@pytest.fixture
def notices(toy_model, monkeypatch):
    def notices(seconds, step_s):
        """A device gives a block every 40 ms, and the model takes `step_s(now)` over each."""
        ring, clock, found = Ring(16_000, 1, 1.0), SimpleNamespace(now=BLOCK_S, blocks=1), []
        monkeypatch.setattr(inference, "time", SimpleNamespace(monotonic=lambda: clock.now))

        class Slow(Pipeline):
            def push(self, samples):
                clock.now += step_s(clock.now)
                if ring.has_room(16_000):
                    clock.now = max(clock.now, (clock.blocks + 1) * BLOCK_S)
                while (clock.blocks + 1) * BLOCK_S <= clock.now:
                    clock.blocks += 1
                    ring.write(BLOCK, clock.blocks * BLOCK_S)
                if clock.now > seconds:
                    stop.set()
                return super().push(samples)

        def publish(batch):
            for message in batch.messages:
                if message.type in ("fault", "recovered"):
                    assert (message.code in batch.summary.faults) == (message.type == "fault")
                    found.append((message.type, message.code, round(clock.now)))

        ring.write(BLOCK, BLOCK_S)
        with Slow(toy_model) as pipeline:
            stop = threading.Event()
            inference.Inference(pipeline, ring, publish, pace=PaceWatch()).run(stop)
        return found

    return notices


def test_a_model_at_half_speed_is_a_fault_until_it_keeps_up(notices, caplog):
    caplog.set_level(logging.INFO)
    found = notices(30, lambda now: 0.08 if now < 15 else 0.001)
    assert found == [("fault", "too_slow", 4), ("recovered", "too_slow", 20)]
    lost, fault, recovered = caplog.messages
    assert "audio were lost: the model fell behind" in lost
    assert "too_slow: the model can't keep up, and 2.0 s of the last 3.0 s" in fault
    assert recovered == "recovered from too_slow"


def test_a_model_that_is_only_just_too_slow_is_a_fault_before_anything_is_lost(notices):
    assert notices(18, lambda now: 0.042) == [("fault", "too_slow", 13)]


def test_one_stall_is_logged_and_is_no_fault(notices, caplog):
    stalls = [3.0]
    assert notices(15, lambda now: stalls.pop() if stalls and now > 2 else 0.03) == []
    assert len(caplog.messages) == 1


def code_after(*gap_times, unplugged=False):
    watch = PaceWatch()
    for t in gap_times:
        watch.lose(t, Loss(0.1, None), explained=False)
        if unplugged:
            watch.lose(t + 1, Loss(1, Problem("device_lost", "")), explained=True)
        watch.hear(t + 2, 0.01)
    return watch.problem and watch.problem.code


def test_only_a_series_of_overruns_is_a_fault():
    assert code_after(10, 25, 40) == "device_overruns"
    assert code_after(*np.arange(10, 12, 0.2)) == "device_overruns"
    assert code_after(10, 10.1, 10.2, 25) is None
    assert code_after(10, 100, 200, 300) is None
    assert code_after(10, 15, 20, unplugged=True) is None
