"""Gathers everything that training draws on. `docs/training.md` describes the data folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import read_audio
from vap_edge.errors import InputError
from vap_edge.labels.pauses import find_pauses, read_pause_table
from vap_edge.labels.switchboard import call_activity, read_calls
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_bench.accuracy.cases import AUDIO_SUFFIXES
from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training.script import write_script
from vap_edge_export.training.speech import Recording, Source, Track, load_recordings
from vap_edge_export.training.voices import voice_script

# In read speech, a short pause is mostly inside a sentence and a long one after it.
_READ_HOLD_FRAMES, _READ_END_FRAMES = 14, 34


@dataclass(frozen=True)
class Conversation:
    activity: NDArray[np.bool_]
    """[frames, 2] on the label grid."""
    channels: Sequence[Recording] = ()
    """The speakers' audio, where we have it."""


@dataclass(frozen=True)
class Corpus:
    sources: dict[str, Source]
    calls: list[Conversation]
    own_calls: list[Conversation]
    ambience: list[Track]
    events: list[Track]
    rooms: list[Track]


def audio_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)
    if not paths:
        raise InputError(f"{folder} has no audio files: docs/training.md lists what training needs")
    return paths


def _sounds(folder: Path) -> list[Track]:
    return [read_audio(path, SAMPLE_RATE)[:, 0] for path in audio_files(folder)]


def _mono(paths: Sequence[Path], cache: Path) -> list[Recording]:
    return [channels[0] for channels in load_recordings(paths, cache / "activity")]


def _voiced(data: Path, cache: Path, lines: int) -> Source:
    script = write_script(data, lines)
    source = Source(0.3)
    for line, recording in zip(script, _mono(voice_script(script, cache / "voiced"), cache), strict=True):
        if len(phrases := recording.phrases()):
            source.recordings.append(recording)
            source.add_pause(recording, phrases[-1, 1], line.ends_turn)
    return source


def _task_speech(data: Path, cache: Path) -> Source:
    table = read_pause_table(data / "speech/pauses.csv", "train")
    source = Source(0.1, _mono(list(table), cache))
    for recording, pauses in zip(source.recordings, table.values(), strict=True):
        for pause in pauses:
            source.add_pause(recording, round(pause.start_s * LABEL_RATE_HZ), pause.ends_turn)
    return source


def _read_speech(data: Path, cache: Path) -> Source:
    source = Source(0.5, _mono(audio_files(data / "speech/librispeech"), cache))
    for recording in source.recordings:
        for start, end in recording.phrases().ravel()[1:-1].reshape(-1, 2):
            if not _READ_HOLD_FRAMES < end - start < _READ_END_FRAMES:
                source.add_pause(recording, start, end - start >= _READ_END_FRAMES)
    return source


def _own_calls(folder: Path, cache: Path) -> tuple[Source, list[Conversation]]:
    source, calls = Source(1.0), []
    paths = audio_files(folder)
    for path, channels in zip(paths, load_recordings(paths, cache / "activity"), strict=True):
        if len(channels) != 2:
            raise InputError(
                f"{path} has {len(channels)} channel(s): training takes recordings of [user, agent]"
            )
        call = Conversation(np.stack([channel.voice > 0.5 for channel in channels], axis=1), channels)
        calls.append(call)
        source.recordings.append(channels[0])
        for pause in find_pauses(call.activity):
            source.add_pause(channels[0], round(pause.start_s * LABEL_RATE_HZ), pause.ends_turn)
    return source, calls


def load_corpus(data: Path, cache: Path, voiced_lines: int, recordings: Path | None = None) -> Corpus:
    sources, own_calls = {}, list[Conversation]()
    if recordings:
        sources["own"], own_calls = _own_calls(recordings, cache)
    sources["task"] = _task_speech(data, cache)
    sources["read"] = _read_speech(data, cache)
    sources["words"] = Source(0.1, _mono(audio_files(data / "speech/words"), cache))
    sources["voiced"] = _voiced(data, cache, voiced_lines)
    calls = read_calls(data / "switchboard/train.words.tsv.xz").values()
    # The second half of each scene is kept for measuring accuracy in noise.
    scenes = [scene[: len(scene) // 2] for scene in _sounds(data / "noise/scenes")]
    return Corpus(
        sources,
        [Conversation(call_activity(call)) for call in calls],
        own_calls,
        ambience=scenes + _sounds(data / "noise/music"),
        events=_sounds(data / "noise/events"),
        rooms=_sounds(data / "rooms"),
    )
