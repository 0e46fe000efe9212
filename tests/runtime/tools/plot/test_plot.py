import sys
from contextlib import closing

import numpy as np
import pytest

from tests.support.speech import dialogue, echo_of, hiss, placed, said
from vap_edge import Config, Pipeline
from vap_edge.cli import main
from vap_edge.demo import DIALOGUE
from vap_edge.requests import Transcript
from vap_edge.tape.replay import Replay
from vap_edge.tape.writer import TapeWriter
from vap_edge.tools.plot.timeline import Timeline


def test_the_timeline_holds_the_audio_and_decisions_from_its_start(toy_model):
    with closing(Replay(str(DIALOGUE), None, Config(model=str(toy_model)), {})) as replay:
        timeline, events = Timeline(replay.pipeline, start_s=5), []
        for step in replay.steps():
            timeline.add(step)
            events += [message for message in step.messages if message.type != "frame" and message.t >= 5]
    assert timeline.events == events != []
    _, peaks = timeline.peaks["agent"].binned(np.array([5, 6.5, 10, 15, 23]), peak=True)
    assert peaks[0] == 0
    assert peaks.max() == np.abs(dialogue()[:, 1]).max()


def test_plot_draws_whatever_the_file_is_called(tmp_path, toy_model):
    pytest.importorskip("matplotlib")
    (audio := tmp_path / "$x_{$.flac").symlink_to(DIALOGUE)
    assert main(["plot", str(audio), "--model", str(toy_model), "-o", str(tmp_path / "a.svg")]) == 0
    picture = (tmp_path / "a.svg").read_text()
    assert all(
        word in picture
        for word in ("user", "agent", "p_now", "shift", "take_threshold: 0.6", "take_turn", "x_{")
    )


def test_a_tapes_words_and_its_cleaned_microphone_are_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    agent = placed(13, (0.5, said("agent", "turn")))
    heard = echo_of(agent, 0.05) + hiss(len(agent)) + placed(13, (8.5, said("user", "turn")))
    with (
        Pipeline(channels=2) as pipeline,
        closing(TapeWriter(tmp_path / "a.tape", pipeline, 10**8, 99)) as tape,
    ):
        for block in np.split(np.stack([heard, agent], axis=1), 26):
            pipeline.push(block)
            tape.heard(block)
            if text := {9.5: "it costs", 10.5: "it costs $5 or $_{"}.get(pipeline.t):
                tape.sent(Transcript(text=text))
    with closing(Replay(str(tmp_path / "a.tape"), None, None, {})) as replay:
        timeline = Timeline(replay.pipeline)
        for step in replay.steps():
            timeline.add(step)
    assert timeline.words == [(10.5, "it costs $5 or $_{")]
    edges = np.array([4, 8, 13])
    raw, cleaned = (
        series.binned(edges, peak=True)[1] for series in (timeline.peaks["user"], timeline.cleaned)
    )
    assert cleaned[0] < raw[0] / 10
    assert cleaned[1] == pytest.approx(raw[1], rel=0.1)
    assert main(["plot", str(tmp_path / "a.tape"), "-o", str(tmp_path / "a.svg")]) == 0
    assert "5 or" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("name", "words"), [("a.wav", ".png"), ("no/a.png", "no folder"), ("a.png", "'plot'")]
)
def test_what_cannot_be_drawn_is_refused_at_once(tmp_path, monkeypatch, capsys, name, words):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["plot", "missing.wav", "-o", str(tmp_path / name)]) > 0
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
