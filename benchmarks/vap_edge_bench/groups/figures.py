"""The paper's three figures, each of perplexity against Kmax."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vap_edge_bench.groups.experiments import KMAXES, Perplexity, Results


def _line(axes: Axes, row: list[Perplexity], label: str) -> None:
    axes.plot(KMAXES, [one.all_frames for one in row], marker="o", markerfacecolor="white", label=label)


def _against_baselines(axes: Axes, results: Results) -> None:
    _line(axes, results.by_order[2], "SPEDO bigram")
    _line(axes, results.multi_port, "multi-port EDO, corrected")
    independent, oracle = (results.models[name].all_frames for name in ("independent", "oracle"))
    axes.axhline(independent, color="grey", linestyle="--", label="independent")
    axes.axhline(oracle, color="grey", linestyle=":", label="oracle")
    # The multi-port model starts far above the rest, and would flatten them.
    room = abs(independent - oracle) + 1e-4
    axes.set_ylim(oracle - room / 4, independent + 2 * room)


def _by_order(axes: Axes, results: Results) -> None:
    for order, row in results.by_order.items():
        _line(axes, row, f"{order}-gram")
        lowest, kmax = min(zip((one.all_frames for one in row), KMAXES, strict=True))
        axes.plot(kmax, lowest, "ko")


def _by_skip(axes: Axes, results: Results) -> None:
    for skip, row in results.by_skip.items():
        _line(axes, row, f"skip-{skip}")


def draw(results: Results, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    plots = {
        "Single-port and multi-port models": _against_baselines,
        "Longer histories (each one's best in black)": _by_order,
        "Further ahead, at each Kmax's best order": _by_skip,
    }
    for number, (title, plot) in enumerate(plots.items(), 1):
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.add_subplot(title=title, xlabel="Kmax", ylabel="perplexity")
        plot(axes, results)
        figure.legend(loc="outside right upper")
        paths.append(folder / f"figure{number}.png")
        figure.savefig(paths[-1], dpi=150)
    return paths
