"""Gathers everything that training draws on. `docs/training.md` describes the data folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import read_audio
from vap_edge.errors import InputError
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import find_pauses, read_pause_table
from vap_edge.labels.readers import AUDIO_SUFFIXES, from_switchboard
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_bench.lobby.files import SceneFiles
from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training import effects, sounds
from vap_edge_export.training.clips import cached_clips, in_threads
from vap_edge_export.training.scenes import pick, pick_clip
from vap_edge_export.training.script import Line, opens_like_a_backchannel, remarks, write_script
from vap_edge_export.training.speech import (
    FRAME_SAMPLES,
    Bank,
    Clip,
    Track,
    audible,
    load_clips,
    silero_voice,
)
from vap_edge_export.training.voices import speak_with_kokoro, speak_with_piper

# In read speech, a short pause is mostly inside a sentence and a long one after it.
_READ_HOLD_FRAMES, _READ_END_FRAMES = 14, 34
_PIPER_LINES, _KOKORO_LINES = 3000, 2000
_BACKCHANNELS, _CLAIMS, _MURMURS, _YEAHS = 1000, 1200, 700, 400
_HIGH_VOICES, _HIGH_VOICE_FRAMES = 2000, 150
_SYNTHETIC_SOUNDS = 3600
# Ends and holds learnt from synthetic speech carry over to real speech less well.
_SYNTHETIC_TRUST = 0.4


class Sounds(NamedTuple):
    """One kind of sound that is not speech."""

    share: float
    tracks: list[NDArray[np.float16]]


@dataclass(frozen=True)
class Corpus:
    banks: dict[str, Bank]
    backchannels: list[Bank]
    claims: list[Bank]
    """Single words and short phrases."""
    calls: list[Conversation]
    own_calls: list[tuple[Conversation, Clip]]
    """Each with the user's side."""
    ambience: list[NDArray[np.float16]]
    sounds: list[Sounds]
    rooms: list[Track]


def audio_files(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)
    if not paths:
        raise InputError(f"{folder} has no audio files: docs/training.md lists what training needs")
    return paths


def _read(path: Path) -> Track:
    return read_audio(path, SAMPLE_RATE)[:, 0]


def _tracks(paths: Sequence[Path]) -> list[NDArray[np.float16]]:
    return [(x / (np.abs(x).max() + 1e-6)).astype(np.float16) for x in in_threads(_read, paths, "reading")]


def _high_voices(share: float, banks: Sequence[Bank], count: int) -> Bank:
    rng, bank = np.random.default_rng(0), Bank(share)
    for _ in range(count):
        clip = pick_clip(rng, banks)
        start = rng.integers(max(len(clip.voice) - _HIGH_VOICE_FRAMES, 0) + 1)
        voice = clip.voice[start : start + _HIGH_VOICE_FRAMES]
        samples = clip.samples[start * FRAME_SAMPLES :][: len(voice) * FRAME_SAMPLES].astype(np.float32)
        raised = effects.raised(np.pad(samples, (0, 8)), rng.uniform(1.25, 2.15))
        if voice.max() > 0.5:
            bank.clips.append(Clip(raised[: len(samples)].astype(np.float16), voice, clip.claim))
    return bank


@dataclass
class CorpusLoader:
    data: Path
    cache: Path
    """Voiced lines, made sounds and labels, which runs share."""
    extras: Path | None = None
    recordings: Path | None = None
    scale: float = 1.0

    def _count(self, whole: int) -> int:
        return min(max(round(whole * self.scale), 8), whole)

    @cached_property
    def _held_out(self) -> set[Path]:
        return SceneFiles(self.data).all()

    def _files(self, folder: str) -> list[Path]:
        return [path for path in audio_files(self.data / folder) if path not in self._held_out]

    def _clips(
        self, paths: Sequence[Path], claim: bool | None, label: Callable[[Track], Track] = silero_voice
    ) -> list[Clip]:
        return [replace(each[0], claim=claim) for each in load_clips(paths, self.cache / "activity", label)]

    def _voiced(self, share: float, script: list[Line], paths: list[Path]) -> Bank:
        bank = Bank(share, trust=_SYNTHETIC_TRUST)
        for line, clip in zip(script, self._clips(paths, True), strict=True):
            if len(phrases := clip.phrases()):
                bank.clips.append(replace(clip, claim=None) if opens_like_a_backchannel(line) else clip)
                bank.add_pause(bank.clips[-1], phrases[-1, 1], line.ends_turn)
        return bank

    def _task_speech(self) -> Bank:
        table, bank = read_pause_table(self.data / "speech/pauses.csv", "train"), Bank(0.09)
        for clip, pauses in zip(self._clips(list(table), True), table.values(), strict=True):
            # A short one may be a "yes".
            bank.clips.append(clip if clip.voice.sum() > LABEL_RATE_HZ else replace(clip, claim=None))
            for pause in pauses:
                bank.add_pause(bank.clips[-1], round(pause.start_s * LABEL_RATE_HZ), pause.ends_turn)
        return bank

    def _read_speech(self) -> Bank:
        bank = Bank(0.52, self._clips(self._files("speech/librispeech"), True))
        for clip in bank.clips:
            for start, end in clip.phrases().ravel()[1:-1].reshape(-1, 2):
                if not _READ_HOLD_FRAMES < end - start < _READ_END_FRAMES:
                    bank.add_pause(clip, start, end - start >= _READ_END_FRAMES)
        return bank

    def _own_calls(self, folder: Path) -> tuple[Bank, list[tuple[Conversation, Clip]]]:
        bank, calls = Bank(1.0), []
        paths = audio_files(folder)
        for path, channels in zip(paths, load_clips(paths, self.cache / "activity"), strict=True):
            if len(channels) != 2:
                raise InputError(
                    f"{path} has {len(channels)} channel(s): training takes recordings of [user, agent]"
                )
            activity = np.stack([channel.voice > 0.5 for channel in channels], axis=1)
            call = Conversation(folder.name, path.stem, find_pauses(activity), activity=activity)
            calls.append((call, channels[0]))
            bank.clips.append(channels[0])
            for pause in call.pauses:
                bank.add_pause(channels[0], round(pause.start_s * LABEL_RATE_HZ), pause.ends_turn)
        return bank, calls

    def _speech_banks(self) -> dict[str, Bank]:
        banks = {"task": self._task_speech(), "read": self._read_speech()}
        script = write_script(self.data, self._count(max(_PIPER_LINES, _KOKORO_LINES)))
        lines = script[: self._count(_PIPER_LINES)]
        banks["piper"] = self._voiced(
            0.11, lines, cached_clips(lines, speak_with_piper, self.cache / "piper")
        )
        if self.extras:
            lines = script[: self._count(_KOKORO_LINES)]
            banks["kokoro"] = self._voiced(0.2, lines, self._speak(lines, "kokoro"))
        return banks | {"high": _high_voices(0.13, list(banks.values()), self._count(_HIGH_VOICES))}

    def _speak(self, lines: list[Line], name: str) -> list[Path]:
        if self.extras:
            return cached_clips(
                lines, partial(speak_with_kokoro, self.extras / "kokoro-voices"), self.cache / name
            )
        return cached_clips(lines, speak_with_piper, self.cache / f"piper-{name}")

    def _remarks(self) -> tuple[list[Bank], list[Bank]]:
        """Backchannels and claims. Real words are in folders named for the word."""
        paths = self._files("speech/words")
        words: dict[str, list[Clip]] = {"yes": [], "right": [], "stop": [], "no": [], "other": []}
        for path, clip in zip(paths, self._clips(paths, True), strict=True):
            if len(clip.phrases()):
                words.get(path.parent.name, words["other"]).append(clip)

        def made(
            name: str, make: Callable[[np.random.Generator, Track], Track], of: list[Clip], count: int
        ) -> list[Clip]:
            def one(rng: np.random.Generator, _: int) -> Track:
                return make(rng, pick(rng, of).samples.astype(np.float32))

            return self._clips(
                cached_clips(range(self._count(count) if of else 0), one, self.cache / name), False, audible
            )

        def voiced(name: str, count: int, *, claims: bool) -> list[Clip]:
            return self._clips(self._speak(remarks(self._count(count), claims=claims), name), claims, audible)

        backchannels = [
            Bank(0.3, [replace(clip, claim=False) for clip in words["yes"] + words["right"]]),
            Bank(0.1, made("yeahs", effects.yeah, words["yes"], _YEAHS)),
            Bank(0.17, made("murmurs", effects.murmur, words["no"] + words["other"], _MURMURS)),
            Bank(0.38, voiced("backchannels", _BACKCHANNELS, claims=False)),
        ]
        claims = [
            Bank(0.27, words["stop"] + words["no"]),
            Bank(0.25, words["other"]),
            Bank(0.33, voiced("claims", _CLAIMS, claims=True)),
        ]

        def with_children(banks: list[Bank]) -> list[Bank]:
            banks = [bank for bank in banks if bank.clips]
            return [*banks, _high_voices(0.05, banks, self._count(_HIGH_VOICES // 5))]

        return with_children(backchannels), with_children(claims)

    def _first_halves(self, folder: str) -> list[NDArray[np.float16]]:
        """The second halves are for measuring."""
        return [track[: len(track) // 2] for track in _tracks(self._files(folder))]

    def _sounds(self, ambience: list[NDArray[np.float16]]) -> list[Sounds]:
        kinds = np.resize(["cry", "cry", *sounds.KINDS], self._count(_SYNTHETIC_SOUNDS)).tolist()
        found = [
            Sounds(0.33, _tracks(self._files("noise/events"))),
            Sounds(0.07, ambience),
            Sounds(0.35, _tracks(cached_clips(kinds, sounds.synthesise, self.cache / "synthetic"))),
        ]
        if extras := self.extras:
            for name, share in (("sounds", 0.08), ("instruments", 0.17)):
                files = [path.relative_to(extras) for path in audio_files(extras / name)]
                coded = cached_clips(files, lambda _, file: _read(extras / file), self.cache / name)
                found.append(Sounds(share, _tracks(coded)))
        return found

    def load(self) -> Corpus:
        banks, own_calls = {}, list[tuple[Conversation, Clip]]()
        if self.recordings:
            banks["own"], own_calls = self._own_calls(self.recordings)
        calls = from_switchboard(self.data / "switchboard/train.words.tsv.xz")
        ambience = self._first_halves("noise/scenes") + self._first_halves("noise/music")
        return Corpus(
            banks | self._speech_banks(),
            *self._remarks(),
            [replace(call, words=None) for call in calls],
            own_calls,
            ambience,
            self._sounds(ambience),
            [_read(path) for path in self._files("rooms")],
        )
