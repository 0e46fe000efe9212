"""Drawing a conversation: each speaker, then the projections, then the decisions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vap_edge.messages import AGENT, Gap
from vap_edge.tools.plot.canvas import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, panels, plain
from vap_edge.tools.plot.timeline import Timeline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 1200
_QUIETEST_SCALE = 0.05
"""Or a channel of faint noise would look like speech."""
_MOST_GUIDES = 60
_DECISIONS = {
    "prepare": GREY,
    "hold": BLUE,
    "take_turn": GREEN,
    "cancel": GREY,
    "backchannel": PURPLE,
    "duck": ORANGE,
    "resume": BLUE,
    "yield_turn": RED,
    "gap": GREY,
    "fault": RED,
    "recovered": GREEN,
}
_GUIDED = ("take_turn", "yield_turn")
_LABELS = {
    "p_now": "the agent has the next 0.6 s",
    "p_future": "and 0.6 to 2 s from now",
    "p_active_now": "the user speaks in the next 0.6 s",
    "p_active_future": "and 0.6 to 2 s from now",
    "p_backchannel": "the agent gives a backchannel",
    "p_floor_taken": "someone speaks within 1 s",
    "p_collision": "the agent would collide",
}


def _speaker(panel: Any, timeline: Timeline, name: str, edges: NDArray[np.float64]) -> None:
    colour = ORANGE if name == AGENT else BLUE
    if name in timeline.activity:
        times, voice = timeline.activity[name].binned(edges)
        panel.fill_between(times, -1, 2 * voice - 1, color=colour, alpha=0.18, linewidth=0)
    if name in timeline.peaks:
        times, peaks = timeline.peaks[name].binned(edges, peak=True)
        peaks /= peaks.max(initial=_QUIETEST_SCALE)
        panel.fill_between(times, -peaks, peaks, color=colour, linewidth=0.3)
    panel.set(ylim=(-1, 1), yticks=[])
    panel.set_ylabel(plain(name[:20]), rotation=0, ha="right", va="center")


def _projections(panel: Any, timeline: Timeline, edges: NDArray[np.float64]) -> None:
    panel.axhline(0.5, color=GREY, linewidth=0.5, linestyle=":")
    colours = ("black", PURPLE, BLUE, GREEN)
    for (name, series), colour in zip(timeline.projections.items(), colours, strict=False):
        panel.plot(*series.binned(edges), color=colour, linewidth=1.1, label=f"{name}: {_LABELS[name]}")
    if timeline.projections:
        panel.legend(loc="lower left", bbox_to_anchor=(0, 0.95), ncols=2, frameon=False, fontsize=9)
    panel.set(ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])


def draw(timeline: Timeline, title: str) -> "Figure":
    speakers = sorted(dict.fromkeys([*timeline.peaks, *timeline.activity]), key=lambda name: name == AGENT)
    times = {kind: [event.t for event in timeline.events if event.type == kind] for kind in _DECISIONS}
    kinds = [kind for kind in _DECISIONS if times[kind]]
    figure, axes = panels(title, 10, [*[0.8] * len(speakers), 1.2, 0.2 * max(len(kinds), 2)])
    *voices, projections, decisions = axes
    edges = np.linspace(timeline.start_s, timeline.end_s, _COLUMNS + 1)
    for panel, name in zip(voices, speakers, strict=True):
        _speaker(panel, timeline, name, edges)
    voices[0].set_title("shaded: voice activity", loc="right", fontsize=9, color=GREY, pad=2)
    _projections(projections, timeline, edges)
    for row, kind in enumerate(kinds):
        decisions.axhline(row, color="#e6e6e6", linewidth=0.6)
        decisions.plot(times[kind], [row] * len(times[kind]), "o", color=_DECISIONS[kind], markersize=5)
    decisions.set_yticks(range(len(kinds)), kinds)
    decisions.set(xlim=(edges[0], edges[-1]), ylim=(max(len(kinds), 1) - 0.5, -0.5), xlabel="seconds")
    gaps = [(gap.t - gap.lost_s, gap.lost_s) for gap in timeline.events if isinstance(gap, Gap)]
    guided = _GUIDED if sum(len(times[kind]) for kind in _GUIDED) <= _MOST_GUIDES else ()
    for panel in axes:
        full_height = panel.get_xaxis_transform()
        for kind in guided:
            panel.vlines(times[kind], 0, 1, transform=full_height, color=_DECISIONS[kind], linewidth=0.8)
        if panel is not decisions:  # lines are drawn straight across lost audio, so cover them
            panel.broken_barh(gaps, (0, 1), transform=full_height, facecolor="#dddddd", zorder=3)
    return figure
