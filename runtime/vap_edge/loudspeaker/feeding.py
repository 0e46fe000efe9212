"""Getting a reply's audio from the caller: whole, or in pieces as a synthesiser makes them."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.samples import as_float
from vap_edge.errors import InputError
from vap_edge.loudspeaker.reply import Track

Piece = NDArray[Any] | bytes | bytearray | memoryview
Audio = Piece | Iterable[Piece] | AsyncIterable[Piece]

_MAX_CHANNELS = 8
# A source that is this far ahead of the loudspeaker is left to wait.
_AHEAD_S = 30
_PAUSE_S = 0.1
_KINDS = "give a NumPy array, bytes of int16, or an iterable of those"

log = logging.getLogger(__name__)
_tasks: set[asyncio.Task[None]] = set()  # an event loop holds its tasks only weakly


class Feeder:
    def __init__(self, track: Track) -> None:
        self._track = track
        self._odd_byte = b""  # a stream of bytes may be cut inside a sample

    def start(self, audio: Audio) -> None:
        """A whole reply is checked and copied now. Pieces are fetched by a thread, or by a task."""
        if isinstance(audio, np.ndarray | bytes | bytearray | memoryview):
            self._add(audio)
            self._track.complete()
        elif isinstance(audio, AsyncIterable):
            self._start_task(audio)
        elif isinstance(audio, Iterable) and not isinstance(audio, str):
            threading.Thread(target=self._fetch, args=[audio], name="reply", daemon=True).start()
        else:
            raise InputError(f"the audio is a {type(audio).__name__}: {_KINDS}")

    def _add(self, piece: Piece) -> None:
        if isinstance(piece, bytes | bytearray | memoryview):
            data = self._odd_byte + piece
            if data.startswith(b"RIFF") and data[8:12] == b"WAVE":
                raise InputError("the audio is a WAV file: give its samples, as from soundfile.read")
            piece, self._odd_byte = np.frombuffer(data, "<i2", len(data) // 2), data[len(data) // 2 * 2 :]
        if not isinstance(piece, np.ndarray):
            raise InputError(f"a piece of the audio is a {type(piece).__name__}: {_KINDS}")
        channels = piece.shape[1] if piece.ndim == 2 else 1
        if piece.ndim not in (1, 2) or not 1 <= channels <= _MAX_CHANNELS:
            raise InputError(f"the audio has shape {piece.shape}: give [n], or [n, channels]")
        samples = as_float(piece, channels)
        self._track.add(samples[:, 0].copy() if channels == 1 else samples.mean(axis=1))

    @property
    def _wanted(self) -> bool:
        return not (self._track.stopped or self._track.ended.done())

    @property
    def _far_ahead(self) -> bool:
        return self._wanted and self._track.waiting > _AHEAD_S * self._track.sample_rate

    @contextmanager
    def _completing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Another library's message may quote the reply's words.
            cause = error if isinstance(error, InputError) else type(error).__name__
            log.error("a reply is cut short, since its source failed (%s): Reply.wait() raises that", cause)
            self._track.complete(error)
        finally:
            self._track.complete()

    def _fetch(self, pieces: Iterable[Piece]) -> None:
        with self._completing():
            try:
                for piece in pieces:
                    self._add(piece)
                    while self._far_ahead:
                        time.sleep(_PAUSE_S)
                    if not self._wanted:
                        break
            finally:
                if isinstance(pieces, Generator):
                    pieces.close()

    async def _fetch_async(self, pieces: AsyncIterable[Piece]) -> None:
        with self._completing():
            try:
                async for piece in pieces:
                    self._add(piece)
                    await asyncio.sleep(0)  # the source may never wait
                    while self._far_ahead:
                        await asyncio.sleep(_PAUSE_S)
            finally:
                if isinstance(pieces, AsyncGenerator):
                    await pieces.aclose()

    def _start_task(self, pieces: AsyncIterable[Piece]) -> None:
        loop = asyncio.get_running_loop()
        task = loop.create_task(self._fetch_async(pieces))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)
        task.add_done_callback(lambda _: self._track.complete())  # it may be cancelled before it has begun

        def cancel(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(task.cancel)

        self._track.ended.add_done_callback(cancel)
