import json
import os
import re
import time

import msgspec
import numpy as np
import pytest

from tests.support.commands import assert_refused, run
from vap_edge import Pipeline
from vap_edge.tools import timing
from vap_edge_bench.latency import process, steps
from vap_edge_bench.latency.report import Live, Report, Spread, table


def test_the_report_has_every_figure(tmp_path, toy_model):
    options = ("--seconds", 1, "--sample-rate", 48_000, "--json", "--plot", tmp_path / "a.svg")
    result = run("vap_edge_bench", "--model", toy_model, *options)
    assert result.returncode == 0, result.stderr
    report = msgspec.convert(json.loads(result.stdout), Report)
    assert (report.model, report.threads, report.paced.hops) == ("toy", 1, 25)
    for spread in (report.back_to_back.step, report.paced.step, report.service.capture_to_client):
        assert 0 < spread.p50_ms <= spread.p99_ms <= spread.worst_ms
    assert min(report.service.start_up_s, report.service.cpu_percent, report.service.peak_memory_mb) > 0
    assert f"{report.paced.step.p99_ms:.3f}" in table(report)
    assert sum(count for _, count in report.paced.step_histogram) == 25
    assert f"p99 {report.paced.step.p99_ms:.2f} ms" in (tmp_path / "a.svg").read_text()


def test_percentiles():
    assert Spread.of(np.arange(101) / 1000) == Spread(50, 99, 100)


@pytest.mark.parametrize("paced", [False, True])
def test_a_model_slower_than_its_hop_misses_every_deadline(toy_model, paced):
    class Slow(Pipeline):
        def push(self, samples):
            time.sleep(0.05)
            return super().push(samples)

    with Slow(toy_model) as pipeline:
        measured = steps.measure(pipeline, np.zeros((3 * 640, 1), np.float32), paced=paced)
    assert measured.missed_deadlines == measured.hops == 3
    assert measured.real_time_factor > 1


@pytest.mark.parametrize(
    ("late_s", "step_s", "queued_s", "missed", "words"),
    [
        (0.19, 0.001, 0, (4, 4), "The scheduler, not the model, caused 4 of the 4 misses"),
        (0, 0.19, 0.189, (4, 4), "The scheduler, not the model, caused 4 of the 4 misses"),
        (0, 0.19, 0, (4, 0), "Slow steps caused 4 of the 4 misses"),
    ],
    ids=["woken late", "made to wait in a step", "a slow step"],
)
def test_missed_deadlines_are_put_down_to_their_cause(
    toy_model, monkeypatch, late_s, step_s, queued_s, missed, words
):
    class Clock:
        now = queued = 0.0

        def perf_counter(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + late_s * (self.now == 0)

    class Timed(Pipeline):
        def push(self, samples):
            clock.now += 0.001 if self.t else step_s
            clock.queued += 0 if self.t else queued_s
            return super().push(samples)

    monkeypatch.setattr(timing, "time", clock := Clock())
    monkeypatch.setattr(timing, "_queued_s", lambda: clock.queued)
    with Timed(toy_model) as pipeline:
        paced = steps.measure(pipeline, np.zeros((10 * 640, 1), np.float32), paced=True)
    assert (paced.missed_deadlines, paced.missed_by_scheduler) == missed
    live = Live(start_up_s=1, capture_to_client=paced.step, cpu_percent=1, peak_memory_mb=1)
    facts = dict.fromkeys(
        ("model", "backend", "precision", "threads", "sample_rate", "channels", "machine"), ""
    )
    assert words in table(
        Report(**facts, hop_s=0.04, back_to_back=paced, paced=paced, service=live, passed=False)
    )


def test_another_process_s_cpu_clock_is_the_one_that_it_reads_itself():
    assert time.process_time() <= time.clock_gettime(process.cpu_clock(os.getpid())) <= time.process_time()


def test_a_short_soak_reports_memory(toy_model):
    result = run("vap_edge_bench", "soak", "--model", toy_model, "--hours", "0.02")
    assert result.returncode == 0, result.stderr
    assert "MB at the end" in result.stdout


@pytest.mark.parametrize(("arguments", "words"), [("--seconds 0", "--seconds"), ("--model huge", "no model")])
def test_a_mistake_gets_one_line(arguments, words):
    assert_refused(run("vap_edge_bench", *arguments.split()), words)


def test_many_conversations_report_their_memory():
    result = run("vap_edge_bench", "conversations", "--count", 3, "--seconds", 2, "--with-agent")
    assert re.fullmatch(r"3 conversations of 2 s on lite: \d+ MB at most\n", result.stdout)
