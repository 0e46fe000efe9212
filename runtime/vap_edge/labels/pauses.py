"""The user's pauses: which end a turn and which do not."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError
from vap_edge.labels.annotations import bridge, runs, seconds
from vap_edge.labels.audio import Audio, windows
from vap_edge.model.objective import LABEL_RATE_HZ

MIN_PAUSE_S = 0.2
_MIN_TURN_S = 1.0
_MAX_HOLD_S = 3.0
APPENDED_S = 3.0
_COLUMNS = ("file", "split", "start_s", "end_s", "label")
# The mid-turn pauses of people who spoke English to a voice agent, spontaneously: 148 pauses in 100 turns.
_CALLER_SHARES = (0, 0.25, 0.5, 0.75, 0.9, 0.95, 1)
_CALLER_PAUSES_S = (0.1, 0.3, 0.4, 0.8, 1.25, 1.8, 3.2)
CALLER_HOLDS_PER_END = 1.48


class Pause(NamedTuple):
    start_s: float
    end_s: float
    """When the user next speaks; infinite if they never do."""
    ends_turn: bool


def caller_pause_s(share: float) -> float:
    """The length that this share of callers' mid-turn pauses stay under."""
    return float(np.interp(share, _CALLER_SHARES, _CALLER_PAUSES_S))


def caller_pause_outlasts(wait_s: ArrayLike) -> NDArray[np.float64]:
    """The chance that a caller's mid-turn pause lasts longer than this."""
    return 1 - np.interp(np.asarray(wait_s), _CALLER_PAUSES_S, _CALLER_SHARES)


def _talked_through(agent: NDArray[np.bool_], onset: int, end: int) -> bool:
    return bool(agent[onset : end + LABEL_RATE_HZ // 2].mean() > 0.5)


def user_phrases(activity: NDArray[np.bool_]) -> Iterator[tuple[float, float]]:
    """For each stretch of the user's speech: when its turn began, and when the stretch ended."""
    agent, turn_start, last_end, over = activity[:, 1], 0, 0, True
    for onset, end in runs(activity[:, 0]).tolist():
        paused = onset - last_end >= MIN_PAUSE_S * LABEL_RATE_HZ
        if not last_end or (paused and (over or agent[last_end:onset].sum() >= _MIN_TURN_S * LABEL_RATE_HZ)):
            turn_start = onset
        last_end, over = end, _talked_through(agent, onset, end)
        yield turn_start / LABEL_RATE_HZ, end / LABEL_RATE_HZ


def find_pauses(activity: NDArray[np.bool_]) -> list[Pause]:
    """From [frames, 2] on the label grid.

    A pause ends the turn if the agent speaks for a second in it, or if the user never speaks again. Left out
    are pauses after speech that the agent talked right through, and long silences that nobody fills.
    """
    user, agent = bridge(activity[:, 0], round(MIN_PAUSE_S * LABEL_RATE_HZ) - 1), activity[:, 1]
    spoken = runs(user)
    pauses = []
    for (onset, start), end in zip(spoken, [*spoken[1:, 0], None], strict=False):
        if start == len(user) or _talked_through(agent, onset, start):
            continue
        ends_turn = end is None or agent[start:end].sum() >= _MIN_TURN_S * LABEL_RATE_HZ
        if ends_turn or end - start <= _MAX_HOLD_S * LABEL_RATE_HZ:
            pauses.append(
                Pause(start / LABEL_RATE_HZ, np.inf if end is None else end / LABEL_RATE_HZ, bool(ends_turn))
            )
    return pauses


def _table_pause(row: dict[str, str], path: Path, line: int) -> Pause:
    label = row["label"].lower()
    if label not in ("hold", "end"):
        raise InputError(f"{path}:{line}: expected the label hold or end, but found '{label[:40]}'")
    start_s = seconds(row["start_s"], path, line)
    end_s = np.inf if label == "end" else seconds(row["end_s"], path, line)
    if end_s <= start_s:
        raise InputError(f"{path}:{line}: the pause ends before it starts: check start_s and end_s")
    return Pause(start_s, end_s, label == "end")


def read_pause_table(path: Path, split: str | None = None) -> dict[Path, list[Pause]]:
    """A CSV of `_COLUMNS`, with files relative to it and labels `hold` or `end`."""
    table: dict[Path, list[Pause]] = {}
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        header = file.readline(10_000)
        delimiter = max(",;\t", key=header.count)
        names = [name.strip(' "\r\n').lower() for name in header.split(delimiter)]
        if missing := [name for name in _COLUMNS if name not in names]:
            raise InputError(f"{path}:1: no column '{missing[0]}': begin with the line {','.join(_COLUMNS)}")
        rows = csv.DictReader(file, names, restval="", delimiter=delimiter, skipinitialspace=True)
        for cells in rows:
            row = {name: cells[name].strip() for name in _COLUMNS}
            if any(row.values()) and split in (None, row["split"]):
                pause = _table_pause(row, path, rows.line_num + 1)
                table.setdefault(path.parent / row["file"], []).append(pause)
    if not table:
        raise InputError(f"{path} has no rows{f' in the split {split!r}' if split else ''}: check the table")
    return table


def floor_noise(audio: Audio, sample_rate: int) -> Samples:
    """`APPENDED_S` of seeded noise, at the level of each channel's quietest tenth."""
    levels = np.concatenate([some.std(axis=1) for some in windows(audio, min(sample_rate // 50, len(audio)))])
    noise = np.random.default_rng(0).standard_normal((round(APPENDED_S * sample_rate), audio.shape[1]))
    return (np.percentile(levels, 10, axis=0) * noise).astype(np.float32)


def append_silence(samples: Samples, sample_rate: int) -> Samples:
    """[n, channels], followed by its `floor_noise`."""
    return np.concatenate([samples, floor_noise(samples, sample_rate)], dtype=np.float32)
