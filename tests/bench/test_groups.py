import pytest

from tests.support.commands import assert_refused, json_lines, run
from tests.support.groups import chronogram, write_meetings
from vap_edge.spedo.chronogram import read_chronograms
from vap_edge.spedo.fitting import Recipe
from vap_edge.spedo.scoring import leave_one_out


def test_one_command_runs_the_papers_experiments_and_draws_its_figures(tmp_path):
    write_meetings(tmp_path / "icsi", seconds=120)
    (tmp_path / "icsi/short-pauses.rttm").write_text(
        "".join(chronogram("##.##..#" * 50, "...#" * 100).rttm())
    )
    (results,) = json_lines(run("vap_edge_bench", "spedo", tmp_path, "--figures", tmp_path / "out", "--json"))
    meetings = read_chronograms([tmp_path / "icsi"])
    for found, recipe in (
        (results["by_order"]["3"][1], Recipe(order=3, kmax=2, backoff=False, bridge_frames=0)),
        (results["models"]["with back-off"], Recipe(bridge_frames=0)),
    ):
        assert found["all_frames"] == pytest.approx(leave_one_out(meetings, recipe).perplexity, abs=1e-6)
    assert results["models"]["independent"] == results["by_order"]["2"][0]
    assert [path.read_bytes()[1:4] for path in (tmp_path / "out").iterdir()] == [b"PNG"] * 3


def test_a_folder_without_meetings_is_refused(tmp_path):
    assert_refused(run("vap_edge_bench", "spedo", tmp_path), "no .rttm")


def test_group_mode_is_timed_by_each_route():
    (figures,) = json_lines(run("vap_edge_bench", "group", "--participants=3", "--seconds=2", "--json"))
    for route in ("forecast", "from_activity", "from_microphones"):
        assert 0 < figures[f"{route}_p50_us"] <= figures[f"{route}_p99_us"]
