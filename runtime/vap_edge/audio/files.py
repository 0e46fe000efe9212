"""Audio files, in any format that libsndfile reads."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import soundfile

from vap_edge.audio.resample import resample_blocks
from vap_edge.audio.samples import Samples, check_rate, check_values
from vap_edge.errors import InputError

_UNKNOWN_LENGTH = 1 << 62


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read wherever it can, and in an MP3 every seek damages the next frames."""

    def seekable(self) -> bool:
        return False


class AudioFile:
    """A file, or standard input given "-", read once from start to end in constant memory."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = "standard input" if path == "-" else os.fspath(path)
        with ExitStack() as opened:
            try:
                # libsndfile reports every failure to open as "System error", so Python does the opening.
                stream = sys.stdin if path == "-" else opened.enter_context(Path(path).open("rb"))
                self._file = opened.enter_context(_Sequential(os.dup(stream.fileno())))
                self.sample_rate = check_rate(self._file.samplerate)
            except OSError as error:
                raise InputError(f"cannot read {self.name} ({error.strerror}): check the path") from error
            except soundfile.LibsndfileError as error:
                remedy = "give a WAV, FLAC, Ogg or MP3 file" if stream.seekable() else "pipe it in as WAV"
                raise InputError(
                    f"{self.name} is empty or not audio ({error.error_string.rstrip('.')}): {remedy}"
                ) from error
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from error
            self.channels: int = self._file.channels
            known = stream.seekable() and self._file.frames < _UNKNOWN_LENGTH
            self.length_s: float | None = self._file.frames / self.sample_rate if known else None
            self._first = self._read_second()
            if not len(self._first):
                raise InputError(
                    f"{self.name} holds no audio, or its recorder never finished the header: "
                    "record it again, or mend it with `sox --ignore-length OLD NEW`"
                )
            self._opened = opened.pop_all()

    def _read_second(self) -> Samples:
        try:
            block = self._file.read(self.sample_rate, dtype="float32", always_2d=True)
            check_values(block)
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"{self.name} is damaged or cut short ({error.error_string.rstrip('.')}): copy it again"
            ) from error
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        return block

    def _native_seconds(self) -> Iterator[Samples]:
        block = self._first
        while len(block):
            yield block
            block = self._read_second()

    def seconds(self, sample_rate: int) -> Iterator[Samples]:
        """The audio at `sample_rate`, as [sample_rate, channels] blocks. The last may be shorter."""
        if sample_rate == self.sample_rate:
            yield from self._native_seconds()
            return
        held = self._first[:0]
        for block in resample_blocks(self._native_seconds(), self.channels, sample_rate / self.sample_rate):
            held = np.concatenate((held, block))
            while len(held) > sample_rate:
                yield held[:sample_rate]
                held = held[sample_rate:]
        yield held

    def close(self) -> None:
        self._opened.close()


def read_audio(path: str | os.PathLike[str], sample_rate: int) -> Samples:
    """A whole file at `sample_rate`, as [n, channels]."""
    with closing(AudioFile(path)) as file:
        return np.concatenate(list(file.seconds(sample_rate)))
