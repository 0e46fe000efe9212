"""Drawing a conversation: each speaker, the words, the shift, the projections, and then the decisions."""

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
_MOST_GUIDES, _MOST_WORDS, _WORD_ROWS = 60, 24, 3
_ECHO = "#bbbbbb"
_DECISIONS = {
    "prepare": GREY,
    "hold": BLUE,
    "take_turn": GREEN,
    "utterance": GREEN,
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
        scale = peaks.max(initial=_QUIETEST_SCALE)
        if name == "user" and timeline.cleaned:
            panel.fill_between(times, -peaks / scale, peaks / scale, color=_ECHO, linewidth=0.3)
            times, peaks = timeline.cleaned.binned(edges, peak=True)
        panel.fill_between(times, -peaks / scale, peaks / scale, color=colour, linewidth=0.3)
    panel.set(ylim=(-1, 1), yticks=[])
    panel.set_ylabel(plain(name[:20]), rotation=0, ha="right", va="center")


def _words(panel: Any, timeline: Timeline) -> None:
    """Each is written on the side of its mark that has more room."""
    middle_s, crowded = (timeline.start_s + timeline.end_s) / 2, len(timeline.words) > _MOST_WORDS
    for index, (t, text) in enumerate(timeline.words):
        panel.plot(t, index % _WORD_ROWS, "|", color=BLUE, markersize=9)
        if not crowded:
            side = "left" if t < middle_s else "right"
            panel.text(
                t, index % _WORD_ROWS, f" {plain(text)} ", ha=side, va="center", fontsize=8, clip_on=True
            )
    if crowded:
        panel.set_title(
            "too many to write: choose --start and --end", loc="right", fontsize=9, color=GREY, pad=2
        )
    panel.set(ylim=(_WORD_ROWS - 0.5, -0.5), yticks=[])
    panel.set_ylabel("words", rotation=0, ha="right", va="center")


def _shift(panel: Any, timeline: Timeline, edges: NDArray[np.float64]) -> None:
    threshold = timeline.take_threshold
    panel.plot(
        *timeline.shift.binned(edges, peak=True),
        color="black",
        linewidth=1.1,
        label="shift: the user has finished",
    )
    panel.axhline(threshold, color=GREEN, linewidth=1, linestyle="--", label=f"take_threshold: {threshold:g}")
    _chances(panel)


def _chances(panel: Any) -> None:
    if panel.get_legend_handles_labels()[0]:
        panel.legend(loc="lower left", bbox_to_anchor=(0, 0.95), ncols=2, frameon=False, fontsize=9)
    panel.set(ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])


def _projections(panel: Any, timeline: Timeline, edges: NDArray[np.float64]) -> None:
    panel.axhline(0.5, color=GREY, linewidth=0.5, linestyle=":")
    colours = ("black", PURPLE, BLUE, GREEN)
    for (name, series), colour in zip(timeline.projections.items(), colours, strict=False):
        panel.plot(*series.binned(edges), color=colour, linewidth=1.1, label=f"{name}: {_LABELS[name]}")
    _chances(panel)


def draw(timeline: Timeline, title: str) -> "Figure":
    speakers = sorted(dict.fromkeys([*timeline.peaks, *timeline.activity]), key=lambda name: name == AGENT)
    times = {kind: [event.t for event in timeline.events if event.type == kind] for kind in _DECISIONS}
    kinds = [kind for kind in _DECISIONS if times[kind]]
    reasons_in = [0.6] * bool(timeline.words) + [1.2] * bool(timeline.shift)
    figure, axes = panels(title, 10, [*[0.8] * len(speakers), *reasons_in, 1.0, 0.2 * max(len(kinds), 2)])
    voices, (*reasons, projections, decisions) = axes[: len(speakers)], axes[len(speakers) :]
    edges = np.linspace(timeline.start_s, timeline.end_s, _COLUMNS + 1)
    for panel, name in zip(voices, speakers, strict=True):
        _speaker(panel, timeline, name, edges)
    key = "shaded: voice activity" + "; grey: echo that was removed" * bool(timeline.cleaned)
    voices[0].set_title(key, loc="right", fontsize=9, color=GREY, pad=2)
    if timeline.words:
        _words(reasons[0], timeline)
    if timeline.shift:
        _shift(reasons[-1], timeline, edges)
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
