"""Reading conversations: audio with RTTM or TextGrid labels, tables of pauses, and Switchboard's words."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from vap_edge.audio.files import AudioFile, is_pauses_tape, is_tape
from vap_edge.errors import InputError
from vap_edge.labels.annotations import Segment, Speakers, activity, read_annotations
from vap_edge.labels.audio import SAMPLE_RATE, Audio, windows
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import find_pauses, read_pause_table
from vap_edge.labels.recordings import Opener, read_recording
from vap_edge.labels.switchboard import call_activity, read_calls
from vap_edge.labels.times import check_times, without_long_silences
from vap_edge.model.objective import LABEL_RATE_HZ

AUDIO_SUFFIXES = (
    *(".aac", ".aif", ".aiff", ".caf", ".flac", ".m4a", ".mka", ".mkv", ".mov", ".mp3", ".mp4"),
    *(".oga", ".ogg", ".opus", ".wav", ".weba", ".webm"),
)
_RECORDING_SUFFIXES = (*AUDIO_SUFFIXES, ".tape")
_LABEL_SUFFIXES = (".rttm", ".textgrid")


def from_pause_table(
    table: Path, split: str | None = None, opener: Opener = AudioFile
) -> Iterator[Conversation]:
    """Audio and pauses. A recording's corpus is the first folder on its way from the table."""
    for path, pauses in read_pause_table(table, split).items():
        folders = path.relative_to(table.parent).parent.parts if path.is_relative_to(table.parent) else ()
        audio = read_recording(path, opener)
        spans = [Segment(start_s, start_s if ends_turn else end_s) for start_s, end_s, ends_turn in pauses]
        check_times(f"{table}: the pauses of {path.name}", spans, len(audio) / SAMPLE_RATE)
        yield Conversation(folders[0] if folders else table.stem, path.stem, pauses, audio)


def from_switchboard(path: Path) -> Iterator[Conversation]:
    """Activity, words and pauses, with speaker A as the user."""
    for name, call in read_calls(path).items():
        check_times(f"{path}: the words of {name}", [*call["A"], *call["B"]], None)
        call = without_long_silences(call)
        sides = call_activity(call)
        yield Conversation("switchboard", name, find_pauses(sides), None, sides, (call["A"], call["B"]))


def _labels(paths: Sequence[Path], audio_names: set[str]) -> dict[str, Speakers]:
    recordings: dict[str, Speakers] = {}
    for path in paths:
        for name, speakers in read_annotations(path).items():
            # Some corpora have a TextGrid for each speaker, named `recording_speaker`.
            if (
                path.suffix.lower() == ".textgrid"
                and len(speakers) == 1
                and name not in audio_names
                and "_" in name
            ):
                name, _, speaker = name.rpartition("_")
                speakers = dict(zip([speaker], speakers.values(), strict=True))
            for speaker, segments in speakers.items():
                recordings.setdefault(name, {}).setdefault(speaker, []).extend(segments)
    return recordings


def _annotated(
    corpus: str, name: str, speakers: Speakers, audio: Audio | None, user: str | None
) -> Conversation:
    """Names settle who the user is; failing those, the audio does."""
    length_s = None if audio is None else len(audio) / SAMPLE_RATE
    check_times(
        f"the labels of {name}", [one for segments in speakers.values() for one in segments], length_s
    )
    if audio is None:
        speakers = without_long_silences(speakers)
        last_s = max((segment.end_s for segments in speakers.values() for segment in segments), default=0)
        frames = round(last_s * LABEL_RATE_HZ)
    else:
        frames = len(audio) * LABEL_RATE_HZ // SAMPLE_RATE
    tracks = {
        speaker.lower(): activity(segments, LABEL_RATE_HZ, frames) for speaker, segments in speakers.items()
    }
    if user is not None and user.lower() not in tracks:
        raise InputError(f"{name} has no speaker '{user}': give --user one of {', '.join(speakers)}")
    if user is not None or "user" in tracks:
        users = [(user or "user").lower()]
    elif "agent" in tracks or (audio is not None and audio.shape[1] == 1):
        users = [speaker for speaker in tracks if speaker != "agent"]
    elif len(tracks) != 2:
        raise InputError(f"{name} has {len(tracks)} speaker(s), not two: name the user with --user")
    elif audio is None:
        users = [min(tracks)]
    else:
        levels = np.concatenate(
            [np.abs(some).mean(axis=1) for some in windows(audio, SAMPLE_RATE // LABEL_RATE_HZ)]
        )
        lead = levels[:, 0] - levels[:, 1]
        users = [max(tracks, key=lambda speaker: lead @ tracks[speaker] / max(tracks[speaker].sum(), 1))]
    sides = np.zeros((frames, 2), bool)
    for speaker, track in tracks.items():
        sides[:, int(speaker not in users)] |= track
    user_words, agent_words = words = [list[Segment](), list[Segment]()]
    for speaker, segments in speakers.items():
        words[speaker.lower() not in users] += (segment for segment in segments if segment.text)
    said = (sorted(user_words), sorted(agent_words)) if any(words) else None
    return Conversation(corpus, name, find_pauses(sides), audio, sides, said)


def _is_recording(path: Path) -> bool:
    return path.suffix.lower() in _RECORDING_SUFFIXES or is_tape(path) or is_pauses_tape(path)


def from_annotations(
    files: Sequence[Path], user: str | None = None, opener: Opener = AudioFile
) -> Iterator[Conversation]:
    """Audio files with their labels, or labels alone."""
    audio_paths = [path for path in files if _is_recording(path)]
    label_paths = [path for path in files if not _is_recording(path)]
    if not label_paths:  # audio files were named one by one, so look beside them
        label_paths = [
            path for folder in sorted({path.parent for path in audio_paths}) for path in _labels_in(folder)
        ]
    labels = _labels(label_paths, {path.stem for path in audio_paths})
    for path in audio_paths:
        if path.stem not in labels:
            raise InputError(
                f"{path} has no labels: add {path.stem}.TextGrid, or RTTM rows for '{path.stem}', "
                "or keep unlabelled recordings in a folder of their own"
            )
    for path in audio_paths:
        audio = read_recording(path, opener)
        yield _annotated(path.resolve().parent.name, path.stem, labels[path.stem], audio, user)
    for name, speakers in () if audio_paths else labels.items():
        yield _annotated("labels", name, speakers, None, user)


def _labels_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _LABEL_SUFFIXES)


def _files_in(folder: Path) -> list[Path]:
    suffixes = _RECORDING_SUFFIXES + _LABEL_SUFFIXES
    if not (found := sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in suffixes)):
        raise InputError(f"{folder} holds no audio, tapes, RTTM or TextGrid files: check the path")
    return found


def unlabelled_recordings(paths: Sequence[Path]) -> list[Path]:
    """All that these files and folders hold, if none has labels in or beside it. Otherwise none."""
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    beside = {path.parent for path in paths if not (path.is_dir() or is_pauses_tape(path))}
    labelled = not all(map(_is_recording, files)) or any(map(_labels_in, beside))
    return [] if labelled else files


def read_conversations(
    paths: Sequence[Path], split: str | None = None, user: str | None = None, opener: Opener = AudioFile
) -> Iterator[Conversation]:
    """Whatever these files and folders hold. Recordings are read one at a time, as they are asked for."""
    files = []
    for path in paths:
        if path.is_dir():
            yield from from_annotations(_files_in(path), user, opener)
        elif path.suffix.lower() == ".csv":
            yield from from_pause_table(path, split, opener)
        elif path.name.endswith(".tsv.xz"):
            yield from from_switchboard(path)
        else:
            files.append(path)
    yield from from_annotations(files, user, opener)
