"""What is to be scored: recordings with their labels, found from the paths that the user gave."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import read_audio
from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError
from vap_edge.labels.annotations import Speakers, activity, read_annotations
from vap_edge.labels.pauses import Pause, append_silence, find_pauses, read_pause_table
from vap_edge.labels.switchboard import call_activity, read_calls
from vap_edge.model.objective import LABEL_RATE_HZ

SAMPLE_RATE = 16_000
AUDIO_SUFFIXES = (".flac", ".mp3", ".ogg", ".opus", ".wav")
_LABEL_SUFFIXES = (".rttm", ".textgrid")
_MAX_HOURS = 24


@dataclass(frozen=True)
class Case:
    group: str
    """The corpus or folder that it is reported under."""
    pauses: list[Pause]
    audio: Samples | None = None
    """[n, 1] or [n, 2], the user first."""
    activity: NDArray[np.bool_] | None = None
    """[frames, 2] on the label grid, the user first."""


def _table_cases(table: Path, split: str | None) -> Iterator[Case]:
    for path, pauses in read_pause_table(table, split).items():
        folders = path.relative_to(table.parent).parent.parts if path.is_relative_to(table.parent) else ()
        audio = append_silence(_read(path), SAMPLE_RATE)
        yield Case(folders[0] if folders else table.stem, pauses, audio)


def _read(path: Path) -> Samples:
    audio = read_audio(path, SAMPLE_RATE)
    if audio.shape[1] > 2:
        raise InputError(
            f"{path} has {audio.shape[1]} channels: scoring takes the user's, or the user's and the agent's"
        )
    return audio[:, :1] if np.array_equal(audio[:, 0], audio[:, -1]) else audio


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


def _sides(name: str, speakers: Speakers, audio: Samples | None, user: str | None) -> NDArray[np.bool_]:
    """[frames, 2]. Names settle who the user is; failing those, the audio does."""
    last_s = max((segment.end_s for segments in speakers.values() for segment in segments), default=0)
    if last_s > (_MAX_HOURS * 3600 if audio is None else len(audio) / SAMPLE_RATE + 1):
        limit = f"{_MAX_HOURS} hours" if audio is None else "its audio"
        raise InputError(
            f"the labels of {name} run to {last_s:g} s, past {limit}: check that they are in seconds"
        )
    frames = round(last_s * LABEL_RATE_HZ) if audio is None else len(audio) * LABEL_RATE_HZ // SAMPLE_RATE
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
        levels = np.abs(audio[: frames * SAMPLE_RATE // LABEL_RATE_HZ]).reshape(frames, -1, 2).mean(axis=1)
        lead = levels[:, 0] - levels[:, 1]
        users = [max(tracks, key=lambda speaker: lead @ tracks[speaker] / max(tracks[speaker].sum(), 1))]
    sides = np.zeros((frames, 2), bool)
    for speaker, track in tracks.items():
        sides[:, int(speaker not in users)] |= track
    return sides


def _labelled_cases(files: Sequence[Path], user: str | None) -> Iterator[Case]:
    audio_paths = [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]
    label_paths = [path for path in files if path not in audio_paths]
    if not label_paths:  # audio files were named one by one, so look beside them
        label_paths = [
            path for folder in sorted({path.parent for path in audio_paths}) for path in _labels_in(folder)
        ]
    labels = _labels(label_paths, {path.stem for path in audio_paths})
    for path in audio_paths:
        if path.stem not in labels:
            raise InputError(
                f"{path} has no labels: add {path.stem}.TextGrid, or RTTM rows for '{path.stem}'"
            )
    for path in audio_paths:
        audio = _read(path)
        sides = _sides(path.stem, labels[path.stem], audio, user)
        yield Case(path.resolve().parent.name, find_pauses(sides), append_silence(audio, SAMPLE_RATE), sides)
    for name, speakers in () if audio_paths else labels.items():
        sides = _sides(name, speakers, None, user)
        yield Case("labels", find_pauses(sides), None, sides)


def _labels_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _LABEL_SUFFIXES)


def find_cases(paths: Sequence[Path], split: str | None = None, user: str | None = None) -> Iterator[Case]:
    """Recordings are read one at a time, as they are asked for."""
    files = []
    for path in paths:
        if path.is_dir():
            found = sorted(
                p for p in path.rglob("[!.]*") if p.suffix.lower() in AUDIO_SUFFIXES + _LABEL_SUFFIXES
            )
            if not found:
                raise InputError(f"{path} holds no audio, RTTM or TextGrid files: check the path")
            yield from _labelled_cases(found, user)
        elif path.suffix.lower() == ".csv":
            yield from _table_cases(path, split)
        elif path.name.endswith(".tsv.xz"):
            for call in read_calls(path).values():
                sides = call_activity(call)
                yield Case("switchboard", find_pauses(sides), None, sides)
        else:
            files.append(path)
    yield from _labelled_cases(files, user)


def with_noise(cases: Iterator[Case], noise_path: Path, ratio_db: float) -> Iterator[Case]:
    """Adds the second half of a noise recording (training has the first) to the user's channel."""
    noise = read_audio(noise_path, SAMPLE_RATE)[:, 0]
    noise = noise[len(noise) // 2 :]
    if not noise.std():
        raise InputError(f"{noise_path} is silent: give a recording of noise")
    rng = np.random.default_rng(0)
    for case in cases:
        if case.audio is None:
            raise InputError(
                "noise can only be added to audio, and these are labels alone: leave out --noise"
            )
        audio = case.audio.copy()
        power = audio[: len(audio) // 320 * 320, 0].reshape(-1, 320).var(axis=1)
        speech_rms = np.sqrt(
            power[power >= power.max() / 1000].mean()
        )  # the frames within 30 dB of the loudest
        looped = np.resize(np.roll(noise, rng.integers(len(noise))), len(audio))
        audio[:, 0] += looped * (speech_rms / noise.std() / 10 ** (ratio_db / 20))
        yield replace(case, audio=audio)
