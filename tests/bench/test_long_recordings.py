"""`accuracy` holds no recording whole, whatever its length or its labels' times, and reads tapes."""

import json
import tracemalloc

import numpy as np
import pytest
import soundfile

from tests.bench.test_accuracy import bench, write_dialogue
from tests.support.encoded import encoded
from tests.support.speech import dialogue, hiss, to_int16
from vap_edge import Config, Pipeline
from vap_edge.errors import InputError
from vap_edge.labels import recordings
from vap_edge.labels.audio import LongAudio, whole
from vap_edge.labels.readers import read_conversations
from vap_edge.requests import Agent, AgentAudio
from vap_edge.tape.writer import TapeWriter
from vap_edge_bench.accuracy.cases import find_cases
from vap_edge_bench.accuracy.traces import Tracer

RATE = 16_000


def report(capsys, *arguments):
    (found,) = json.loads(bench(capsys, "accuracy", *arguments, "--json")[1])
    return found


def test_a_recording_that_is_read_again_scores_as_one_that_is_kept(tmp_path, capsys, monkeypatch, toy_model):
    write_dialogue(tmp_path, ("bob", "ann"))
    soundfile.write(tmp_path / "hiss.au", hiss(RATE, -30), RATE)
    options = tmp_path, "--model", toy_model, "--noise", tmp_path / "hiss.au", "--snr", 30
    kept = report(capsys, *options)
    monkeypatch.setattr(recordings, "_KEPT_S", 1)
    assert isinstance(next(read_conversations([tmp_path])).audio, LongAudio)
    assert report(capsys, *options) == kept


def test_neither_the_audio_nor_its_frames_are_kept(tmp_path, monkeypatch, toy_model):
    monkeypatch.setattr(recordings, "_KEPT_S", 1)
    tracer = Tracer(Config(model=str(toy_model)))
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 1 2 <NA> <NA> user")

    def peak_bytes(seconds):
        soundfile.write(tmp_path / "a.wav", np.zeros(seconds * RATE, np.int16), RATE)
        tracemalloc.start()
        try:
            assert len(tracer(next(find_cases([tmp_path]))).vad) == (seconds + 3) * 25
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(2)
    assert peak_bytes(80) < peak_bytes(10) + 300_000


def test_a_stray_time_among_labels_alone_costs_a_minute(tmp_path):
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 1 2 <NA> <NA> user\nSPEAKER a 1 80003.5 2 <NA> <NA> agent")
    (case,) = read_conversations([tmp_path])
    assert (len(case.activity) / 50, case.activity.sum(axis=0).tolist()) == (65.5, [100, 100])


@pytest.mark.parametrize("times", ["1 80000", "500 900", "1e12 1"])
def test_times_that_nobody_talks_for_are_refused(tmp_path, times):
    (tmp_path / "a.rttm").write_text(f"SPEAKER a 1 {times} <NA> <NA> user")
    with pytest.raises(InputError, match="in seconds, not milliseconds"):
        list(read_conversations([tmp_path]))


def test_a_phone_s_recording_is_found_in_a_folder(tmp_path):
    write_dialogue(tmp_path)
    (tmp_path / "talk.flac").unlink()
    (tmp_path / "talk.m4a").write_bytes(encoded(dialogue(), RATE, "ipod", "alac"))
    assert np.array_equal(next(read_conversations([tmp_path])).audio, dialogue())


def taped(path, toy_model, channels, config, *entries):
    pipeline = Pipeline(str(toy_model), RATE, channels, config=config)
    tape = TapeWriter(path, pipeline, 1 << 30, np.inf)
    for entry in entries:
        {np.ndarray: tape.heard, float: tape.lost}.get(type(entry), tape.sent)(entry)
    tape.close()


def test_a_tape_is_scored_as_its_audio_is(tmp_path, capsys, toy_model):
    write_dialogue(tmp_path)
    config = {"audio": {"user_channel": 2, "agent_channel": 0}}
    taped(tmp_path / "talk.bin", toy_model, 3, config, dialogue()[:, [1, 1, 0]])
    options = "--model", toy_model
    assert report(capsys, tmp_path / "talk.bin", *options) == report(capsys, tmp_path / "talk.flac", *options)


def test_a_tape_keeps_its_gaps_and_the_agent_s_streamed_audio(tmp_path, toy_model):
    second, reply = hiss(RATE, -30)[:, None], hiss(3 * RATE, -20, seed=1)
    said = AgentAudio(sample_rate=RATE, pcm=to_int16(reply).tobytes())
    taped(tmp_path / "a.tape", toy_model, 1, {}, second, said, 0.5, second, Agent(speaking=False), second)
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 0 1 <NA> <NA> user")
    user, agent = whole(next(find_cases([tmp_path])).audio)[:56_000].T
    assert np.array_equal(user, np.r_[second[:, 0], np.zeros(8000), second[:, 0], second[:, 0]])
    assert agent == pytest.approx(np.pad(reply[:24_000], RATE), abs=1e-4)


@pytest.mark.parametrize("command", ["accuracy", "tune"])
def test_a_short_tape_with_no_labels_says_how_much_is_missing(tmp_path, capsys, toy_model, command):
    taped(tmp_path / "a.tape", toy_model, 2, {}, dialogue()[:RATE])
    code, _, error = bench(capsys, command, tmp_path / "a.tape", "--model", toy_model)
    assert code == 1
    assert "0 mid-turn pauses" in error
    assert "more turns" in error
