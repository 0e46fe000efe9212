"""The user's pauses: which end a turn and which do not."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.annotations import bridge, runs
from vap_edge.errors import InputError
from vap_edge.objective import LABEL_RATE_HZ

MIN_PAUSE_S = 0.2
_MIN_TURN_S = 1.0
_MAX_HOLD_S = 3.0
APPENDED_S = 3.0


class Pause(NamedTuple):
    start_s: float
    end_s: float
    """When the user next speaks; infinite if they never do."""
    ends_turn: bool


def find_pauses(activity: NDArray[np.bool_]) -> list[Pause]:
    """From [frames, 2] on the label grid.

    A pause ends the turn if the agent speaks for a second in it, or if the user never speaks again. Left out
    are pauses after speech that the agent talked right through, and long silences that nobody fills.
    """
    user, agent = bridge(activity[:, 0], round(MIN_PAUSE_S * LABEL_RATE_HZ) - 1), activity[:, 1]
    spoken = runs(user)
    pauses = []
    for (onset, start), end in zip(spoken, [*spoken[1:, 0], None], strict=False):
        if start == len(user) or agent[onset : start + LABEL_RATE_HZ // 2].mean() > 0.5:
            continue
        ends_turn = end is None or agent[start:end].sum() >= _MIN_TURN_S * LABEL_RATE_HZ
        if ends_turn or end - start <= _MAX_HOLD_S * LABEL_RATE_HZ:
            pauses.append(
                Pause(start / LABEL_RATE_HZ, np.inf if end is None else end / LABEL_RATE_HZ, bool(ends_turn))
            )
    return pauses


def read_pause_table(path: Path, split: str | None = None) -> dict[Path, list[Pause]]:
    """A CSV of `file, split, start_s, end_s, label`, with files relative to it and labels `hold` or `end`."""
    table: dict[Path, list[Pause]] = {}
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        rows = csv.DictReader(file, skipinitialspace=True)
        for row in (row for row in rows if any(row.values())):
            try:
                ends_turn = {"end": True, "hold": False}[row["label"].strip().lower()]
                pause = Pause(float(row["start_s"]), np.inf if ends_turn else float(row["end_s"]), ends_turn)
                if not 0 <= pause.start_s < pause.end_s:
                    raise ValueError
                if split is None or row["split"].strip() == split:
                    table.setdefault(path.parent / row["file"].strip(), []).append(pause)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"{path}:{rows.line_num}: expected the comma-separated columns "
                    "file,split,start_s,end_s,label "
                    "with times in seconds and a label of hold or end"
                ) from error
    if not table:
        raise InputError(f"{path} has no rows{f' in the split {split!r}' if split else ''}: check the table")
    return table


def append_silence(samples: NDArray[np.float32], sample_rate: int) -> NDArray[np.float32]:
    """[n, channels], followed by seeded noise at the level of each channel's quietest tenth."""
    window = sample_rate // 50
    padded = np.pad(samples, ((0, -len(samples) % window), (0, 0)), "reflect")
    floor = np.percentile(padded.reshape(-1, window, samples.shape[1]).std(axis=1), 10, axis=0)
    noise = np.random.default_rng(0).standard_normal((round(APPENDED_S * sample_rate), samples.shape[1]))
    return np.concatenate([samples, floor * noise], dtype=np.float32)
