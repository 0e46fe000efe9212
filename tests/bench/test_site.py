"""Tuning and scoring with no labels."""

import json

import numpy as np
import pytest
import soundfile

from tests.support.commands import assert_refused, run
from tests.support.speech import hiss
from tests.support.talk import Talk
from vap_edge import Config, load_config
from vap_edge.messages import Hello
from vap_edge.service.child import ChildService
from vap_edge.tape.pauses import PausesReader, record_pauses
from vap_edge.turns.pauses import WatchedPause
from vap_edge_bench.accuracy.cutoffs import TIMEOUTS_S
from vap_edge_bench.cli import main
from vap_edge_bench.site.sweep import SiteSweep
from vap_edge_bench.site.visits import Visits


def brief_pauses_s(seed, count):
    return np.random.default_rng(seed).lognormal(np.log(0.4), 0.3, count).clip(0.24).round(2)


def visit(pauses_s):
    """[n, 2]: a turn with these pauses, and the agent's reply."""
    sides = [
        (0.4, 0),
        *(each for pause_s in pauses_s for each in ((pause_s, None), (0.4, 0))),
        (1, None),
        (1.2, 1),
        (0.6, None),
    ]
    return np.concatenate(
        [
            hiss(round(s * 16_000), -20, n)[:, None] * [side == 0, side == 1]
            for n, (s, side) in enumerate(sides)
        ]
    )


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    for index, pauses_s in enumerate(brief_pauses_s(0, 60).reshape(-1, 2)):
        soundfile.write(folder / f"{index}.wav", visit(pauses_s), 16_000)
    return folder


def test_unlabelled_visits_tune_a_site_for_other_visitors(visits, tmp_path, toy_model, capsys):
    assert (
        main(
            [
                "tune",
                str(visits),
                "--model",
                str(toy_model),
                "--budget",
                "0.1",
                "-o",
                str(tmp_path / "a.toml"),
            ]
        )
        == 0
    )
    config = load_config(tmp_path / "a.toml")
    tuned, untuned = Talk(config.model, decisions=config.decisions), Talk(toy_model)
    for talk in (tuned, untuned):
        for pauses_s in brief_pauses_s(1, 100).reshape(-1, 2):
            talk.pipeline.push(visit(pauses_s).astype(np.float32))
    assert 0 < tuned.pipeline.status().cut_off_rate <= 0.15
    assert tuned.pipeline.status().mean_wait_s <= 0.65 < untuned.pipeline.status().mean_wait_s

    assert main(["accuracy", str(visits), "--config", str(tmp_path / "a.toml"), "--json"]) == 0
    (report,) = json.loads(capsys.readouterr().out)
    assert (report["turn_ends"]["holds"], report["turn_ends"]["ends"]) == (60, 30)
    assert report["site"]["cut_offs"]["low"] < report["site"]["cut_offs"]["value"] <= 0.1
    assert [point["cut_offs"] for point in report["turn_ends"]["curve"]] == [0.05, 0.1, 0.15, 0.2, 0.3]


def test_a_tape_of_pauses_tunes_as_the_audio_does(visits, tmp_path, toy_model, capsys):
    hello, talk, messages = (
        Hello(model="toy", backend="", hop_s=0.04, state="idle", barge_in=True),
        Talk(toy_model),
        [],
    )
    for path in sorted(visits.iterdir()):
        talk.pipeline.reset()
        messages += [hello, *talk.pipeline.push(soundfile.read(path, dtype="float32")[0])]
    record_pauses(messages, tmp_path / "site.tape", enough=1000)
    configs = []
    for source in (tmp_path / "site.tape", visits):
        assert main(["tune", str(source), "--model", str(toy_model), "--budget", "0.1"]) == 0
        configs.append(capsys.readouterr().out)
    assert configs[0] == configs[1]
    assert_refused(run("vap_edge_bench", "tune", tmp_path / "site.tape"), "the model 'toy'")
    assert_refused(run("vap_edge", "replay", tmp_path / "site.tape"), "with no audio")


def test_record_pauses_keeps_only_numbers_from_a_running_service(tmp_path, toy_model):
    soundfile.write(tmp_path / "a.wav", np.pad(visit([0.4, 0.6]), ((8000, 0), (0, 0))), 16_000)
    with ChildService(
        "--model", toy_model, "--input", tmp_path / "a.wav", "--wait-for-subscriber"
    ) as service:
        service.wait_until_ready()
        result = run("vap_edge", "record-pauses", tmp_path / "a.tape", "--socket", service.socket)
    assert result.returncode == 0
    assert "2 mid-turn pauses and 1 turn ends" in result.stderr
    assert ((tmp_path / "a.tape").stat().st_mode & 0o77, (tmp_path / "a.tape").stat().st_size < 2000) == (
        0,
        True,
    )
    tape = PausesReader(tmp_path / "a.tape")
    assert [pause.is_mid_turn for pause in tape.pauses()] == [True, True, False]
    tape.close()


def test_too_little_and_one_channel_are_refused_with_what_is_needed(visits, tmp_path, toy_model):
    few = run(
        "vap_edge_bench", "tune", visits / "0.wav", visits / "1.wav", "--model", toy_model, "--budget", "0.1"
    )
    assert_refused(few, "needs 20 and 10, so record about 10 more turns")
    for channels in ([0], [0, 0]):
        soundfile.write(tmp_path / "a.wav", visit([0.4])[:, channels], 16_000)
        result = run("vap_edge_bench", "accuracy", tmp_path, "--model", toy_model)
        assert (result.returncode, "two channels" in result.stderr.splitlines()[-1]) == (1, True)


@pytest.mark.parametrize("agent_s", [0.4, 0.8, 3.0])
def test_pauses_that_the_agent_cut_short_are_not_taken_for_ends(agent_s):
    """A hasty agent never sees the longest pauses end, yet the timeout must still wait them out."""
    lengths_s = 0.5 * np.exp(np.random.default_rng(0).logistic(0, 0.4, 1500))
    lengths_s = np.ceil(lengths_s[(lengths_s > 0.2) & (lengths_s < 4)] / 0.04) * 0.04
    pauses = [
        WatchedPause(0, 0.2, [0.5] * 70, length_s - 0.04, length_s, agent_s if agent_s < length_s else None)
        if length_s <= agent_s + 1
        else WatchedPause(0, 0.2, [0.5] * 70, agent_s + 1, None, agent_s)
        for length_s in [*lengths_s, *[np.inf] * 1000]
    ]
    (tuned,) = SiteSweep(Visits(Config(), "lite", 0.04, 1, pauses), 0.05).best([0.05], (), TIMEOUTS_S)
    assert 0.03 < np.mean(lengths_s > tuned.policy.timeout_s) < 0.065
