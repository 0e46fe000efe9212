"""The sounds that the scenes are built from, and ways to arrange them."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError, VapEdgeError
from vap_edge.labels.audio import whole
from vap_edge.labels.pauses import MIN_PAUSE_S, read_pause_table
from vap_edge.labels.readers import read_conversations
from vap_edge_bench.accuracy.transcripts import turns_so_far
from vap_edge_bench.field.echo_scenes import RATE, through_room
from vap_edge_bench.lobby.files import SceneFiles

VISITOR_DB = -23
LONGEST_WAIT_S = 4.0
_HISS_DB = -65
_FRAME = RATE // 50


def at_level(sound: Samples, level_db: float) -> Samples:
    return sound * np.float32(10 ** (level_db / 20) / sound.std())


def trimmed(sound: Samples, level_db: float = VISITOR_DB) -> Samples:
    """From the first to the last moment that is within 20 dB of its loudest."""
    power = sound[: len(sound) // _FRAME * _FRAME].reshape(-1, _FRAME).var(axis=1)
    loud = np.flatnonzero(power > power.max() / 100)
    return at_level(sound[loud[0] * _FRAME : (loud[-1] + 1) * _FRAME], level_db)


def placed(seconds: float, *sounds: tuple[float, Samples], rate: int = RATE) -> Samples:
    """[n] zeros, with each (start_s, samples) added."""
    track = np.zeros(round(seconds * rate), np.float32)
    for start_s, sound in sounds:
        part = track[round(start_s * rate) :][: len(sound)]
        part += sound[: len(part)]
    return track


def with_hiss(heard: Samples) -> Samples:
    """As a microphone gives it."""
    hiss = np.random.default_rng(0).normal(0, 10 ** (_HISS_DB / 20), len(heard))
    return (heard + hiss).clip(-1, 1).astype(np.float32)


def an_octave_up(sound: Samples) -> Samples:
    """By sox, so that the result owes nothing to the way in which training raises voices."""
    if not shutil.which("sox"):
        raise VapEdgeError("this scene needs sox: install it, as with `apt install sox`")
    command = f"sox -V0 -t f32 -r {RATE} -c 1 - -t f32 - pitch 1200".split()
    return np.frombuffer(subprocess.run(command, input=sound.tobytes(), capture_output=True).stdout, "f4")


@cache
def _load(path: Path) -> Samples:
    return read_audio(path, RATE)[:, 0]


class Paused(NamedTuple):
    heard: Samples
    start_s: float
    ends_turn: bool


def _left_silent(speech: Samples, start_s: float) -> Samples:
    """Speech up to a pause, which then lasts for as long as a decision may take."""
    return placed(start_s + LONGEST_WAIT_S, (0, speech * (0.3 / abs(speech).max())))


class Material:
    def __init__(self, data: Path, split: str = "report") -> None:
        self._files, self._split = SceneFiles(data), split

    def _all(self, paths: list[Path], folder: str) -> list[Samples]:
        if not paths:
            raise InputError(f"{self._files.data / folder} lacks the scenes' files: see docs/benchmarks.md")
        return [_load(path) for path in paths]

    def reading(self, seconds: float, index: int, level_db: float = VISITOR_DB) -> Samples:
        sentences = self._all(self._files.reading(index)[: 2 + int(seconds / 4)], "speech/librispeech")
        return np.resize(
            np.concatenate([trimmed(each, level_db) for each in sentences]), round(seconds * RATE)
        )

    def words(self, word: str, count: int) -> list[Samples]:
        return [trimmed(each) for each in self._all(self._files.words(word)[:count], f"speech/words/{word}")]

    def sounds(self) -> list[Samples]:
        return self._all(self._files.sounds, "noise/events")

    def ambiences(self) -> list[Samples]:
        """The second half of each piece of music and each scene."""
        paths = sorted(
            path for kind in ("music", "scenes") for path in self._files.data.glob(f"noise/{kind}/*.opus")
        )
        return [each[len(each) // 2 :] for each in self._all(paths, "noise/scenes")]

    def pauses(self, *, ends_turn: bool) -> list[tuple[Path, float]]:
        """Each one's recording and start."""
        table = read_pause_table(self._files.data / "speech/pauses.csv", self._split)
        return [(path, each.start_s) for path in table for each in table[path] if each.ends_turn == ends_turn]

    @staticmethod
    def until(path: Path, end_s: float) -> Samples:
        return read_audio(path, RATE)[: int(end_s * RATE), 0]

    def left_silent(self, path: Path, start_s: float) -> Samples:
        return _left_silent(self.until(path, start_s + MIN_PAUSE_S), start_s)

    def paused_turns(self) -> Iterator[Paused]:
        """Every mid-turn pause, and every fifth end."""
        for ends_turn, every in ((False, 1), (True, 5)):
            for path, start_s in self.pauses(ends_turn=ends_turn)[::every]:
                yield Paused(self.left_silent(path, start_s), start_s, ends_turn)

    def paused_calls(self) -> Iterator[Paused]:
        """The callers' turns in SpokenWOZ, if the data has it, up to each of their pauses."""
        folder = self._files.data / "spokenwoz"
        for call in read_conversations([folder] if folder.is_dir() else []):
            assert call.audio is not None
            user = whole(call.audio)[:, 0]
            for pause, (first_s, last_s) in zip(call.pauses, turns_so_far(call), strict=True):
                speech, start_s = user[round(first_s * RATE) : round(last_s * RATE)], pause.start_s - first_s
                yield Paused(_left_silent(speech, start_s), start_s, pause.ends_turn)

    @cached_property
    def orders(self) -> list[Samples]:
        """Twenty of middling length."""
        orders: list[Samples] = []
        for path, end_s in self.pauses(ends_turn=True):
            if path.parent.name == "coffee_orders" and len(orders) < 20:
                order = trimmed(self.until(path, end_s + 0.1))
                orders += [order] * (2.5 < len(order) / RATE < 5)
        if not orders:
            raise InputError("speech/pauses.csv has no coffee_orders of 2.5 to 5 s: see docs/benchmarks.md")
        return orders

    def echo(self, played: Samples, delay_s: float = 0.05) -> Samples:
        """Through a living room, 3 dB under its own level."""
        return through_room(played, _load(self._files.room), round(delay_s * RATE), -3)
