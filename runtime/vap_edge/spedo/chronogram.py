"""Who speaks in each 100 ms frame of a conversation."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vap_edge.errors import InputError
from vap_edge.labels.annotations import ActivityGrid, Speakers, activity, bridge, read_annotations, runs

FRAME_HZ = 10
# In participant-frames. Counting one recording takes about 30 bytes for each; keeping it, one.
MAX_RECORDING_SIZE = 40_000_000
MAX_CORPUS_SIZE = 1_000_000_000
_SUFFIXES = (".rttm", ".textgrid")


class Chronogram(NamedTuple):
    name: str
    participants: tuple[str, ...]
    active: ActivityGrid
    """[participants, frames]"""

    def bridged(self, gap_frames: int) -> "Chronogram":
        if not gap_frames:
            return self
        return self._replace(active=np.stack([bridge(row, gap_frames) for row in self.active]))

    def rttm(self) -> Iterator[str]:
        """Its rows, in order of starting."""
        rows = zip(self.participants, self.active, strict=True)
        for start, name, end in sorted((a, name, b) for name, row in rows for a, b in runs(row).tolist()):
            times = f"{start / FRAME_HZ:.3f} {(end - start) / FRAME_HZ:.3f}"
            yield f"SPEAKER {self.name} 1 {times} <NA> <NA> {name} <NA> <NA>\n"


def frames_in(seconds: float, participants: int, source: str) -> int:
    """How many frames cover this long, unless that is more than memory should hold."""
    if not seconds * FRAME_HZ * participants <= MAX_RECORDING_SIZE:
        raise InputError(
            f"{source}: {seconds:g} s is too long for {participants} participants, for whom the limit is "
            f"{MAX_RECORDING_SIZE // FRAME_HZ // participants} s: give times in seconds, or split it"
        )
    return math.ceil(round(seconds * FRAME_HZ, 6))


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        found = [file for file in path.iterdir() if file.suffix.lower() in _SUFFIXES and file.name[0] != "."]
        if not found:
            raise InputError(f"{path} holds no .rttm or .TextGrid file: name the files, or their folder")
        yield from sorted(found)


def _joined(recordings: list[tuple[Path, str, Speakers]]) -> tuple[Path, str, Speakers]:
    """Files for one speaker each often give every tier the same name, so a name is only its file's."""
    path, name, _ = recordings[0]
    speakers: Speakers = {}
    for source, _, more in recordings:
        for speaker, segments in more.items():
            while speaker in speakers:
                speaker = f"{source.stem}/{speaker}"
            speakers[speaker] = segments
    return path, name, speakers


def read_chronograms(paths: Iterable[Path], together: bool = False) -> list[Chronogram]:
    """Each recording in these files and folders, from 0 to its last end. `together` makes them all one."""
    recordings = [(path, *found) for path in _files(paths) for found in read_annotations(path).items()]
    sized = []
    for path, name, everyone in [_joined(recordings)] if together else recordings:
        # An RTTM file can't show someone who never speaks, and the two formats must agree.
        heard = {who: [s for s in said if s.end_s > max(s.start_s, 0)] for who, said in everyone.items()}
        speakers = {who: heard[who] for who in sorted(heard) if heard[who]}
        if not speakers:
            raise InputError(f"{path}: nobody speaks in '{name}': label its speech, or leave it out")
        end_s = max(segment.end_s for segments in speakers.values() for segment in segments)
        sized.append((name, speakers, max(frames_in(end_s, len(speakers), f"{path}: '{name}'"), 1)))
    if sum(len(speakers) * frames for _, speakers, frames in sized) > MAX_CORPUS_SIZE:
        hours = MAX_CORPUS_SIZE // FRAME_HZ // 3600
        raise InputError(f"the recordings come to over {hours} participant-hours: give fewer")
    return [
        Chronogram(name, tuple(who), np.stack([activity(said, FRAME_HZ, frames) for said in who.values()]))
        for name, who, frames in sized
    ]
