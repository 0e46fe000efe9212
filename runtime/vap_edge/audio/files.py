"""Audio files, as recorders, phones and browsers make them."""

import io
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Protocol

import numpy as np

from vap_edge.audio.resample import resample_blocks
from vap_edge.audio.samples import Samples, check_values
from vap_edge.audio.stream import ByteStream
from vap_edge.errors import InputError, about

TAPE_MAGIC = b"vap-edge tape\n"
PAUSES_MAGIC = b"vap-edge pauses\n"


def _begins_with(path: Path, magic: bytes) -> bool:
    """A pipe is not looked into, since that would use up its first bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def is_tape(path: Path) -> bool:
    return _begins_with(path, TAPE_MAGIC)


def is_pauses_tape(path: Path) -> bool:
    return _begins_with(path, PAUSES_MAGIC)


class Sound(Protocol):
    """Audio that is read once from start to end, in constant memory."""

    name: str
    sample_rate: int
    channels: int

    def seconds(self, sample_rate: int) -> Iterator[Samples]:
        """The audio at `sample_rate`, as [sample_rate, channels] blocks. The last may be shorter."""

    def close(self) -> None: ...


def in_seconds(pieces: Iterable[Samples], channels: int, from_rate: int, to_rate: int) -> Iterator[Samples]:
    """[n, channels] pieces of any length, as `Sound.seconds` gives them."""
    seconds = _regrouped(pieces, from_rate)
    if from_rate == to_rate:
        return seconds
    return _regrouped(resample_blocks(seconds, channels, to_rate / from_rate), to_rate)


def _regrouped(pieces: Iterable[Samples], length: int) -> Iterator[Samples]:
    held, count, damage = [], 0, None
    try:
        for piece in pieces:
            held.append(piece)
            count += len(piece)
            if count >= length:
                joined, count = np.concatenate(held), count % length
                held = [joined[len(joined) - count :]]
                yield from np.split(joined[: len(joined) - count], len(joined) // length)
    except InputError as error:
        damage = error
    if count:
        yield np.concatenate(held)
    if damage:
        raise damage


class AudioFile:
    """A `Sound` from a file, or from standard input given "-"."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        from vap_edge.audio.decoding import Decoder  # a service that has a microphone never loads FFmpeg

        self.name = "standard input" if path == "-" else os.fspath(path)
        with ExitStack() as opened:
            try:
                file = io.FileIO(sys.stdin.fileno(), closefd=False) if path == "-" else io.FileIO(path)
            except OSError as error:
                raise InputError(f"cannot read {self.name} ({error.strerror}): check the path") from error
            self._stream = ByteStream(opened.enter_context(file))
            if self._stream.peek(len(PAUSES_MAGIC)) == PAUSES_MAGIC:
                raise InputError(f"{self.name} is a tape of pauses, with no audio: give it to vap-bench tune")
            if self._stream.peek(len(TAPE_MAGIC)) == TAPE_MAGIC:
                raise InputError(f"{self.name} is a tape, not an audio file: name it to `vap-edge replay`")
            decoder = Decoder(self._stream, self.name)
            pieces = opened.enter_context(closing(decoder.pieces()))
            if (first := next(pieces, None)) is None:
                raise InputError(f"{self.name} holds no audio: record it again")
            self.sample_rate = decoder.sample_rate
            self.channels: int = first.shape[1]
            self._pieces = itertools.chain([self._checked(first)], map(self._checked, pieces))
            self._opened = opened.pop_all()

    @property
    def share_read(self) -> float | None:
        """From 0 to 1, or None for a pipe."""
        return min(self._stream.position / self._stream.size, 1.0) if self._stream.size else None

    def _checked(self, piece: Samples) -> Samples:
        """Channels that a joined file lacks are silent. To mix more in would make one speaker of two."""
        with about(self.name):
            check_values(piece)
        missing = self.channels - piece.shape[1]
        if missing < 0:
            raise InputError(
                f"{self.name} changes from {self.channels} to {piece.shape[1]} channels: "
                "give the files that it was joined from one at a time"
            )
        return np.pad(piece, ((0, 0), (0, missing))) if missing else piece

    def seconds(self, sample_rate: int) -> Iterator[Samples]:
        return in_seconds(self._pieces, self.channels, self.sample_rate, sample_rate)

    def close(self) -> None:
        self._opened.close()


def read_audio(path: str | os.PathLike[str], sample_rate: int) -> Samples:
    """A whole file at `sample_rate`, as [n, channels]."""
    with closing(AudioFile(path)) as file:
        return np.concatenate(list(file.seconds(sample_rate)))
