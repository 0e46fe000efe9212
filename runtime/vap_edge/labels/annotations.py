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

MAX_FILE_BYTES = 1 << 28

_RTTM_ROW = "SPEAKER recording channel start duration <NA> <NA> name <NA> <NA>"
_OTHER_RTTM_ROWS = re.compile(
    "SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|CB|A/P|SU"
)
_COMMENT = re.compile(r"^\s*[;#].*|\s(;|#(\s|$)).*")
# What Praat's silence detector and the common forced aligners call a pause.
_PAUSE = re.compile(r"|sp|<p:>|<eps>|[<\[(]?(sil|silent|silence)[>\])]?", re.IGNORECASE)


class Segment(NamedTuple):
    start_s: float
    end_s: float
    text: str = ""


Speakers = dict[str, list[Segment]]
ActivityGrid = NDArray[np.bool_]
"""Who is speaking in each frame."""


def read_annotations(path: Path) -> dict[str, Speakers]:
    """The segments of each recording in the file, by speaker. A TextGrid's recording is the file's stem."""
    text = _read_text(path)
    if "ooTextFile" in text[:1000]:
        return {path.stem: _TextGrid(path, text).speakers()}
    return _read_rttm(path, text)


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB: split it into several files")
    if data.startswith((b"ooBinaryFile", b'"Praat chronological')):
        raise InputError(f"{path} is a binary or chronological TextGrid: use Praat's 'Save as text file'")
    # Praat saves UTF-16 and Windows editors add a byte-order mark; JSON's rule covers both.
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{path}:{line}: not UTF-8 or UTF-16 text: save it as UTF-8") from error
    # Files that were joined end to end keep a byte-order mark each.
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan


def seconds(word: str, path: Path, line: int, lowest: float = 0.0) -> float:
    if not lowest <= (value := _number(word)) < math.inf:
        raise InputError(f"{path}:{line}: expected a time in seconds, such as 12.5, but found {word[:40]!r}")
    return value


def _rttm_fields(row: str) -> list[str]:
    if ";" in row or "#" in row:
        row = _COMMENT.sub("", row)
    if "\t" in row:
        # Only tabs let a name hold a space.
        fields = [field.strip() for field in row.split("\t") if field.strip()]
        if len(fields) >= 8 and "<NA>" not in fields[7] and _number(fields[3]) >= 0 <= _number(fields[4]):
            return fields
    return row.split()


def _read_rttm(path: Path, text: str) -> dict[str, Speakers]:
    recordings: dict[str, Speakers] = {}
    for line, row in enumerate(text.split("\n"), 1):
        fields = _rttm_fields(row)
        kind = fields[0].upper() if fields else None
        if kind is None or (kind != "SPEAKER" and _OTHER_RTTM_ROWS.fullmatch(kind)):
            continue
        if kind != "SPEAKER" or len(fields) < 8:
            raise InputError(f"{path}:{line}: expected '{_RTTM_ROW}' but found {row.strip()[:60]!r}")
        # A space in a name moves every later field along, and they would be read as something else.
        moved = fields[5] != "<NA>" and _number(fields[5]) >= 0
        scores = fields[8:]
        if moved or len(scores) > 2 or not all(map(_is_score, scores)):
            raise InputError(f"{path}:{line}: too many fields for '{_RTTM_ROW}': write names without spaces")
        if fields[7] == "<NA>":
            raise InputError(f"{path}:{line}: the row names no speaker: put a name in its eighth field")
        start = seconds(fields[3], path, line)
        segment = Segment(start, start + seconds(fields[4], path, line))
        recordings.setdefault(fields[1], {}).setdefault(fields[7], []).append(segment)
    if not recordings:
        raise InputError(f"{path} has no SPEAKER rows: give an RTTM file or a TextGrid")
    return recordings


def _is_score(word: str) -> bool:
    return word.upper() in ("<NA>", "NA") or not math.isnan(_number(word))


class _TextGrid:
    """Praat reads only quoted strings and free-standing numbers, so the long and short forms are one."""

    # A string; a comment or an index, to be skipped; a number, or whatever stands where one should.
    _VALUE = re.compile(
        r'"([^"]*(?:""[^"]*)*)"|[!#][^\n]*|\[ *\d* *\]|(?:= *(?=[^\s"])|(?<!\S)(?=[-+.\d]))(\S+)'
    )

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._line = 1
        self._values = self._scan(text)

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        position = 0
        for match in self._VALUE.finditer(text):
            if match.lastindex:
                self._line += text.count("\n", position, match.start())
                position = match.start()
                yield match

    def _refuse(self, problem: str) -> InputError:
        return InputError(f"{self._path}:{self._line}: {problem}")

    def _next(self) -> re.Match[str]:
        if (match := next(self._values, None)) is None:
            raise self._refuse("the TextGrid ends too soon: save it again from Praat")
        return match

    def _string(self) -> str:
        string, other = self._next().groups()
        if string is None:
            raise self._refuse(f"expected quoted text but found {other[:40]!r}")
        return string.replace('""', '"').strip()

    def _time(self) -> float:
        match = self._next()
        return seconds(match[2] or match[0], self._path, self._line, lowest=-1e9)

    def _count(self) -> int:
        match = self._next()
        word = match[2] or match[0]
        if not word.isdecimal() or len(word) > 12:
            raise self._refuse(f"expected a count but found {word[:40]!r}")
        return int(word)

    def _interval(self) -> Segment:
        start, end = self._time(), self._time()
        if end < start:
            raise self._refuse(f"the interval ends at {end:g} s, before it starts at {start:g} s")
        return Segment(start, end, self._string())

    def speakers(self) -> Speakers:
        speakers: Speakers = {}
        self._string()
        if (kind := self._string()) != "TextGrid":
            raise self._refuse(f"this is a Praat {kind[:40]!r}: give a TextGrid")
        self._time(), self._time()
        for tier in range(1, self._count() + 1):
            kind, name = self._string(), self._string() or f"tier {tier}"
            self._time(), self._time()
            if kind != "IntervalTier":
                for _ in range(self._count()):
                    self._time(), self._string()
                continue
            intervals = [self._interval() for _ in range(self._count())]
            # Forced aligners give each speaker these two tiers.
            name = name.removesuffix(" - words").removesuffix(" - phones")
            speakers.setdefault(name, []).extend(one for one in intervals if not _PAUSE.fullmatch(one.text))
        if next(self._values, None):
            raise self._refuse("there is more here than the TextGrid's sizes say: correct them")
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
