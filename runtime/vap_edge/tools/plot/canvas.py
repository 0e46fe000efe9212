"""What every picture shares. matplotlib is imported only when one is drawn."""

import argparse
import importlib.util
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vap_edge.errors import needs_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#777777"
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_SUFFIXES = (".png", ".svg", ".pdf")


def picture_path(text: str) -> Path:
    """An option's `type`, which refuses what can't be drawn before any long work begins."""
    path = Path(text)
    if path.suffix.lower() not in _SUFFIXES:
        raise argparse.ArgumentTypeError(f"{text} is no picture's name: end it in {', '.join(_SUFFIXES)}")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}: make it first")
    with needs_extra("plot"):
        if importlib.util.find_spec("matplotlib") is None:
            raise ModuleNotFoundError(name="matplotlib")
    return path


def plain(text: str) -> str:
    """A user's text, which matplotlib would otherwise take for a formula wherever it has dollar signs."""
    return "".join(c if c.isprintable() else "?" for c in text).replace("$", r"\$")


def panels(title: str, width_in: float, heights_in: list[float]) -> tuple["Figure", list[Any]]:
    """A figure, and its axes: one above another, sharing their x axis."""
    from matplotlib.figure import Figure

    figure = Figure((width_in, sum(heights_in) + 0.8), dpi=100, layout="constrained")
    figure.suptitle(plain(title), fontsize=11)
    axes = list(figure.subplots(len(heights_in), sharex=True, squeeze=False, height_ratios=heights_in)[:, 0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes


def save(figure: "Figure", path: Path) -> None:
    """An older picture is kept if drawing fails."""
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=path.suffix[1:].lower())
    path.write_bytes(picture.getvalue())
