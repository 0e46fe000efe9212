import pytest

from vap_edge.errors import InputError
from vap_edge_bench.accuracy.report import CurvePoint, Report, TurnEnds
from vap_edge_bench.accuracy.statistics import Estimate
from vap_edge_bench.latency.report import histogram
from vap_edge_bench.plots import plot_cut_offs


def report(system, turn_ends):
    return Report(system, "orders", 9, None, {}, turn_ends, None, None)


def test_a_histogram_counts_every_time_in_its_bin():
    assert histogram([0.00101, 0.00102, 0.0101]) == [(1.0, 2), (10.0, 1)]


def test_each_system_gets_a_curve(tmp_path):
    wait = Estimate(0.8, 0.7, 0.9)
    ends = TurnEnds(9, 20, None, [CurvePoint(0.02, None, None), CurvePoint(0.05, wait, wait)])
    plot_cut_offs([report("lite", ends), report("$peer_{$", ends), report("mute", None)], tmp_path / "a.svg")
    picture = (tmp_path / "a.svg").read_text()
    assert all(words in picture for words in ("lite", "peer_{", "timeout alone", "9 turn ends"))
    with pytest.raises(InputError, match="no curve"):
        plot_cut_offs([report("mute", None)], tmp_path / "a.svg")
