"""Finds the recordings in a folder, and the labels of those that have any."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from vap_edge.audio.files import is_pauses_tape, is_tape
from vap_edge.errors import InputError
from vap_edge.labels.annotations import Segment, read_annotations
from vap_edge.labels.audio import SAMPLE_RATE
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import Pause, read_pause_table
from vap_edge.labels.readers import AUDIO_SUFFIXES, from_annotations
from vap_edge.labels.recordings import read_recording
from vap_edge.labels.times import check_times
from vap_edge.tape.sound import open_conversation

log = logging.getLogger(__name__)


@dataclass
class Source:
    """A recording. A table's pauses take precedence over those that its annotations imply."""

    path: Path
    user: str | None = None
    """The user's name in the annotations."""
    annotations: list[Path] = field(default_factory=list)
    pauses: list[Pause] = field(default_factory=list)
    held_out: bool = False
    """A table has put it in another split than `train`."""

    def labels(self) -> Conversation | None:
        if self.annotations:
            (case,) = from_annotations([self.path, *self.annotations], self.user, open_conversation)
        elif self.pauses:
            case = Conversation("", self.path.stem, [], read_recording(self.path, open_conversation))
        else:
            return None
        assert case.audio is not None
        starts = [Segment(pause.start_s, pause.start_s) for pause in self.pauses]
        check_times(f"the pauses of {self.path}", starts, len(case.audio) / SAMPLE_RATE)
        return replace(case, pauses=sorted(self.pauses) or case.pauses)


def _add_annotations(sources: list[Source], paths: list[Path]) -> None:
    """Labels may be anywhere, unless recordings share a name: then they lie beside their own."""
    named = defaultdict[str, list[Source]](list)
    for source in sources:
        named[source.path.stem].append(source)
    for path in paths:
        names = read_annotations(path)
        # A TextGrid may be of one speaker, as `recording_speaker`.
        stems = {name if name in named else name.rpartition("_")[0] for name in names}
        if path.suffix.lower() != ".textgrid":
            stems = set(names)
        found = [
            source
            for stem in stems & named.keys()
            for source in named[stem]
            if len(named[stem]) == 1 or source.path.parent == path.parent
        ]
        if not found:
            log.warning("%s is left out, as it names none of the recordings", path)
        for source in found:
            source.annotations.append(path)


def _is_pause_table(path: Path) -> bool:
    """Other tables may lie among the recordings."""
    with path.open("rb") as file:
        return b"start_s" in file.readline(10_000).lower()


def _add_table(sources: dict[Path, Source], table: Path) -> None:
    rows = read_pause_table(table)
    try:
        to_train_on = read_pause_table(table, "train")
    except InputError:  # it has no such split
        to_train_on = rows
    for path, pauses in rows.items():
        source = sources.setdefault(path.resolve(), Source(path))
        source.pauses += pauses
        source.held_out |= to_train_on.get(path) != pauses


def find_sources(folder: Path, user: str | None = None) -> list[Source]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: give --recordings the one that holds your recordings")
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    sources = {}
    for path in files:
        if is_pauses_tape(path):
            log.warning("%s is left out, as it keeps no audio", path)
        elif path.suffix.lower() in AUDIO_SUFFIXES or is_tape(path):
            sources[path.resolve()] = Source(path, user)
    for path in files:
        if path.suffix.lower() == ".csv" and _is_pause_table(path):
            _add_table(sources, path)
    if not sources:
        raise InputError(f"{folder} has no audio files and no tapes with audio: check the path")
    found = list(sources.values())
    _add_annotations(found, [path for path in files if path.suffix.lower() in (".rttm", ".textgrid")])
    return found
