"""What `--plot` draws."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vap_edge.errors import InputError
from vap_edge.tools.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    panels,
    picture_path,
    plain,
    save,
)

if TYPE_CHECKING:
    from vap_edge_bench.accuracy import report as accuracy
    from vap_edge_bench.accuracy.statistics import Estimate
    from vap_edge_bench.latency import report as latency

_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED)


def add_plot_option(parser: argparse.ArgumentParser, subject: str) -> None:
    parser.add_argument(
        "--plot", type=picture_path, metavar="FILE", help=f"draw {subject} in a .png, .svg or .pdf"
    )


def plot_latency(report: "latency.Report", path: Path) -> None:
    from vap_edge_bench.latency.report import BINS_A_DECADE

    service, hop_ms = report.service, 1000 * report.hop_s
    rows = {
        "step, back to back": (report.back_to_back.step, report.back_to_back.step_histogram),
        "step, real-time pace": (report.paced.step, report.paced.step_histogram),
        "capture to client": (service.capture_to_client, service.capture_to_client_histogram),
    }
    title = f"{report.model} ({report.precision}) on {report.backend}; {report.machine}"
    figure, axes = panels(title, 8, [1.3] * len(rows))
    for panel, colour, (name, (spread, histogram)) in zip(axes, _COLOURS, rows.items(), strict=False):
        edges_ms, counts = zip(*histogram, strict=True)
        widths_ms = [edge * (10 ** (1 / BINS_A_DECADE) - 1) for edge in edges_ms]
        panel.bar(edges_ms, counts, widths_ms, align="edge", color=colour, log=True)
        panel.axvline(hop_ms, color=RED, linewidth=1)
        panel.set(xscale="log", ylabel="hops", ylim=(0.6, None))
        figures = f"p50 {spread.p50_ms:.2f} ms, p99 {spread.p99_ms:.2f} ms, worst {spread.worst_ms:.2f} ms"
        panel.set_title(f"{name}: {figures}", loc="left", fontsize=10)
    axes[-1].xaxis.set_major_formatter("{x:g}")
    axes[-1].set_xlabel(f"ms (the line is the {hop_ms:g} ms deadline)")
    save(figure, path)


def _curve(panel: Any, points: list[tuple[float, "Estimate | None"]], label: str, **style: Any) -> None:
    reached = [(100 * cut_offs, wait) for cut_offs, wait in points if wait]
    percents = [percent for percent, _ in reached]
    panel.plot(percents, [wait.value for _, wait in reached], "o", label=label, markersize=4, **style)
    lows, highs = [wait.low for _, wait in reached], [wait.high for _, wait in reached]
    panel.fill_between(percents, lows, highs, color=style["color"], alpha=0.12, linewidth=0)


def plot_cut_offs(reports: list["accuracy.Report"], path: Path) -> None:
    """A panel for each group of recordings, and a curve for each system."""
    groups: dict[str, dict[str, accuracy.TurnEnds]] = {}
    for report in reports:
        if report.turn_ends and report.turn_ends.curve:
            groups.setdefault(report.group, {})[report.system] = report.turn_ends
    if not groups:
        raise InputError("there is no curve to draw: give recordings with both turn ends and pauses")
    figure, axes = panels("Wait against cut-offs, with 95% intervals", 7, [3.2] * len(groups))
    for panel, (group, systems) in zip(axes, groups.items(), strict=True):
        for index, (system, ends) in enumerate(systems.items()):
            points = [(point.cut_offs, point.wait_s) for point in ends.curve]
            _curve(panel, points, plain(system), color=_COLOURS[index % len(_COLOURS)], linestyle="-")
        system, ends = next(iter(systems.items()))
        points = [(point.cut_offs, point.timeout_wait_s) for point in ends.curve]
        _curve(
            panel, points, plain(f"timeout alone, on {system}'s voice activity"), color=GREY, linestyle="--"
        )
        panel.set_title(
            plain(f"{group}: {ends.ends} turn ends, {ends.holds} pauses"), loc="left", fontsize=10
        )
        panel.set(ylabel="mean wait after a turn, s", ylim=(0, None), xlim=(0, None))
        panel.legend(frameon=False, fontsize=9)
    axes[-1].set_xlabel("pauses cut off, % at most")
    save(figure, path)
