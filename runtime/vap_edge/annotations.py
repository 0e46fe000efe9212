"""Who spoke when, read from RTTM files and Praat TextGrids."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import InputError


class Segment(NamedTuple):
    start_s: float
    end_s: float
    text: str = ""


Speakers = dict[str, list[Segment]]


def read_annotations(path: Path) -> dict[str, Speakers]:
    """The segments of each recording in the file, by speaker. A TextGrid's recording is the file's stem."""
    data = path.read_bytes()
    try:
        # Praat saves UTF-16 and Windows editors add a byte-order mark; JSON's rule covers both.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 or UTF-16 text: save it as UTF-8") from error
    if "ooTextFile" in text[:100]:
        return {path.stem: _TextGrid(path, text).speakers()}
    return _read_rttm(path, text)


def _seconds(word: str, place: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(f"{place}: expected a time in seconds, such as 12.5, but found '{word[:40]}'")
    return value


def _read_rttm(path: Path, text: str) -> dict[str, Speakers]:
    recordings: dict[str, Speakers] = {}
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].startswith((";", "#")) or fields[0] in _OTHER_RTTM_ROWS:
            continue
        place = f"{path}:{number}"
        if fields[0] != "SPEAKER" or len(fields) < 8:
            raise InputError(f"{place}: expected 'SPEAKER recording channel start duration <NA> <NA> name'")
        start = _seconds(fields[3], place)
        segment = Segment(start, start + _seconds(fields[4], place))
        recordings.setdefault(fields[1], {}).setdefault(fields[7], []).append(segment)
    if not recordings:
        raise InputError(f"{path} has no SPEAKER rows: give an RTTM file or a TextGrid")
    return recordings


_OTHER_RTTM_ROWS = re.split(
    " ", "SPKR-INFO SEGMENT NOSCORE NO_RT_METADATA LEXEME NON-LEX NON-SPEECH FILLER EDIT IP CB A/P SU"
)


class _TextGrid:
    """Praat reads only quoted strings and free-standing numbers, so the long and short forms are one."""

    _VALUE = re.compile(r'"((?:[^"]|"")*)"|![^\n]*|(?<![^\s=])([-+.\d]\S*)')

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._values = self._scan(text)

    def _scan(self, text: str) -> Iterator[tuple[str | None, str | None, str]]:
        line, position = 1, 0
        for match in self._VALUE.finditer(text):
            line += text.count("\n", position, match.start())
            position = match.start()
            if match.lastindex:
                yield match[1], match[2], f"{self._path}:{line}"
        raise InputError(f"{self._path}:{line}: the TextGrid ends too soon: save it again from Praat")

    def _string(self) -> str:
        string, number, place = next(self._values)
        if string is None:
            raise InputError(f"{place}: expected quoted text but found '{number}'")
        return string.replace('""', '"')

    def _number(self) -> float:
        string, number, place = next(self._values)
        return _seconds(number or f'"{string}"', place)

    def speakers(self) -> Speakers:
        speakers: Speakers = {}
        self._string(), self._string(), self._number(), self._number()
        for _ in range(int(self._number())):
            kind, name = self._string(), self._string()
            self._number(), self._number()
            count = int(self._number())
            if kind != "IntervalTier":
                for _ in range(count):
                    self._number(), self._string()
                continue
            segments = (Segment(self._number(), self._number(), self._string().strip()) for _ in range(count))
            speakers.setdefault(name, []).extend(segment for segment in segments if segment.text)
        return speakers


def activity(segments: Iterable[Segment], rate_hz: float, frames: int) -> NDArray[np.bool_]:
    """[frames]: frame i is active when its middle, (i + 0.5) / rate_hz, lies in some [start, end)."""
    bounds = np.array([segment[:2] for segment in segments], np.float64).reshape(-1, 2)
    # Rounding keeps a bound that is meant to lie exactly on a frame's middle there.
    edges = np.ceil(np.round(bounds * rate_hz - 0.5, 6)).clip(0, frames).astype(np.int64)
    starts, ends = (np.bincount(edge, minlength=frames + 1) for edge in edges.T)
    return np.cumsum(starts - ends)[:frames] > 0


def runs(active: NDArray[np.bool_]) -> NDArray[np.int64]:
    """[runs, 2]: the first frame of each active run, and the frame after its last."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)


def bridge(active: NDArray[np.bool_], gap_frames: int) -> NDArray[np.bool_]:
    """A copy in which gaps of at most `gap_frames` between two runs count as speech."""
    bridged = active.copy()
    gaps = runs(active).ravel()[1:-1].reshape(-1, 2)
    for start, end in gaps[gaps[:, 1] - gaps[:, 0] <= gap_frames]:
        bridged[start:end] = True
    return bridged
