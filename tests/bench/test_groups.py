import pytest

from tests.support.commands import assert_refused, json_lines, run
from tests.support.groups import meeting, write_meetings
from vap_edge.spedo.fitting import Recipe
from vap_edge.spedo.scoring import leave_one_out


def test_one_command_runs_the_papers_experiments_and_draws_its_figures(tmp_path):
    write_meetings(tmp_path / "icsi", seconds=120)
    (results,) = json_lines(run("vap_edge_bench", "spedo", tmp_path, "--figures", tmp_path / "out", "--json"))
    trigram = leave_one_out([meeting(seed, 120) for seed in range(3)], Recipe(order=3, kmax=2, backoff=False))
    assert results["by_order"]["3"][1]["all_frames"] == pytest.approx(trigram.perplexity, abs=0.01)
    assert results["models"]["independent"] == results["by_order"]["2"][0]
    assert [path.read_bytes()[1:4] for path in (tmp_path / "out").iterdir()] == [b"PNG"] * 3


def test_a_folder_without_meetings_is_refused(tmp_path):
    assert_refused(run("vap_edge_bench", "spedo", tmp_path), "no .rttm")


def test_group_mode_is_timed_by_each_route():
    (figures,) = json_lines(run("vap_edge_bench", "group", "--participants=3", "--seconds=2", "--json"))
    for route in ("forecast", "from_activity", "from_microphones"):
        assert 0 < figures[f"{route}_p50_us"] <= figures[f"{route}_p99_us"]
