import json

import pytest

from tests.support.commands import assert_refused, json_lines, run
from tests.support.groups import chronogram, shipped, write_meetings
from vap_edge.spedo.fitting import Recipe


def spedo(*arguments):
    return run("vap_edge", "spedo", *arguments)


@pytest.fixture(scope="module")
def meetings(tmp_path_factory):
    return write_meetings(tmp_path_factory.mktemp("meetings"))


def test_the_shipped_table_beats_the_independent_model(meetings):
    (scores,) = json_lines(spedo("score", *meetings.iterdir(), "--json"))
    assert 1 < scores["perplexity"] < scores["independent_perplexity"] < scores["transition_perplexity"]
    assert f"{scores['perplexity']:.4f}" in spedo("score", meetings).stdout


def test_the_bigram_that_ignores_others_is_the_independent_model(meetings):
    model = ["--order=2", "--kmax=1", "--no-backoff"]
    (scores,) = json_lines(spedo("score", meetings, "--leave-one-out", *model, "--json"))
    assert scores["oracle_perplexity"] < scores["multi_port_perplexity"] < scores["perplexity"]
    assert scores["perplexity"] == scores["independent_perplexity"]


def test_short_pauses_are_speech_by_default_as_in_the_shipped_table(tmp_path):
    broken, whole = tmp_path / "broken.rttm", tmp_path / "whole.rttm"
    broken.write_text("".join(chronogram("...##..##.#" * 20).rttm()))
    whole.write_text("".join(chronogram("...########" * 20).rttm()))
    default, unbridged, expected = (
        json.loads(spedo("fit", *words).stdout)
        for words in ([broken], [broken, "--bridge=0"], [whole, "--bridge=0"])
    )
    assert default["contexts"] == expected["contexts"] != unbridged["contexts"]
    assert (default["bridge_s"], unbridged["bridge_s"]) == (0.2, 0)
    assert Recipe().bridge_frames == shipped().bridge_frames == 2


def test_the_baseline_is_scored_on_unbridged_labels_when_the_model_is(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.rttm").write_text("".join(chronogram("...##..##.#" * 20).rttm()))
    model = ["--order=2", "--kmax=1", "--no-backoff", "--bridge=0"]
    (scores,) = json_lines(spedo("score", tmp_path, "--leave-one-out", *model, "--json"))
    assert scores["perplexity"] == scores["independent_perplexity"]


def test_personalities_are_fitted_mixed_and_simulated(meetings, tmp_path):
    most, slow, mixed = (tmp_path / f"{name}.json" for name in ("most", "slow", "mixed"))
    spedo("fit", meetings, "--speakers=most", "-o", most)
    slow.write_text(spedo("fit", meetings, "--skip=2", "--order=3").stdout)
    spedo("mix", most, most, "--weights", 1, 3, "-o", mixed)
    assert json.loads(mixed.read_text()) == json.loads(most.read_text())
    command = ["simulate", f"ann={mixed}", slow, "--participants=3", "--seed=7"]
    rttm = spedo(*command).stdout
    assert {row.split()[7] for row in rttm.splitlines()} == {"ann", "speaker2", "speaker3"}
    assert rttm == spedo(*command).stdout


def test_predict_gives_a_forecast_for_each_frame(tmp_path):
    path = tmp_path / "x.rttm"
    path.write_text("SPEAKER x 1 0 1 <NA> <NA> ann <NA> <NA>\nSPEAKER x 1 1 1 <NA> <NA> robot <NA> <NA>\n")
    forecasts = json_lines(spedo("predict", path, "--agent=robot"))
    assert [forecast["speaking"] for forecast in forecasts] == [["ann"]] * 10 + [["robot"]] * 10
    assert forecasts[-1]["p_speaking"].keys() == {"ann", "robot"}
    assert json_lines(spedo("predict", path, "--agent=robot", "--at=0.7")) == [forecasts[6]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit FILES --order=99", "give 1 to 31"),
        ("fit FILES --no-backoff", "--order"),
        ("fit FILES -o talk.rttm", ".json"),
        ("score FILES --order=3", "--leave-one-out"),
        ("score FILES --table=absent.json", "absent.json"),
        ("score absent.rttm", "absent.rttm"),
        ("predict FILES --agent=nobody", "a, b, c, d"),
        ("simulate --seconds=1e12", "too long"),
        ("simulate --participants=0", "give 1 to"),
    ],
)
def test_a_mistake_gets_one_line(meetings, tmp_path, arguments, cause):
    words = [meetings if word == "FILES" else word for word in arguments.split()]
    assert_refused(run("vap_edge", "spedo", *words, cwd=tmp_path), cause)
