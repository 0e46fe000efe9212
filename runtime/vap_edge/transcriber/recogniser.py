"""A Wyoming speech recogniser, and reports of its health."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Literal

from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient, AsyncTcpClient, AsyncUnixClient
from wyoming.error import Error

from vap_edge.errors import InputError

SLOW_S = 3.0
GIVE_UP_S = 15.0
"""Both grow with the audio's length."""
_HANG_UP_S = 0.1
_CHUNK_BYTES = 16_000

log = logging.getLogger(__name__)


class _NoTranscriptError(Exception):
    """Its message is ours, and so holds no words."""


def _check_uri(uri: str) -> None:
    with suppress(ValueError):
        client = AsyncClient.from_uri(uri)
        if isinstance(client, AsyncTcpClient) or (
            isinstance(client, AsyncUnixClient) and uri.startswith("unix:///")
        ):
            return
    raise InputError(f"'{uri}' is no recogniser's address: give tcp://HOST:PORT or unix:///PATH")


def _cause(error: Exception) -> str:
    if isinstance(error, _NoTranscriptError):
        return str(error)
    if isinstance(error, asyncio.TimeoutError):
        return "it did not answer"
    if isinstance(error, OSError):
        return (
            os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror or "no connection"
        )
    return "its answer is not Wyoming's"


class Recogniser:
    """Each question has a connection of its own, since servers hang up once they have answered."""

    def __init__(self, uri: str, language: str | None) -> None:
        _check_uri(uri)
        self._uri, self._language = uri, language
        self._trouble: Literal["slow", "unreachable", "failing"] | None = None
        self._reached = False

    @property
    def needs_probe(self) -> bool:
        return not self._reached

    async def probe(self) -> None:
        """Find out whether it can be reached, so that this is reported before anybody speaks."""
        try:
            await asyncio.wait_for(self._visit(), GIVE_UP_S)
        except (OSError, ValueError, asyncio.TimeoutError) as error:
            self._failed(error)
        else:
            if self._trouble == "unreachable":
                self._recovered()

    async def ask(self, pcm: bytes, sample_rate: int) -> Transcript | None:
        """None if it has failed, which has been reported."""
        loop, length_s = asyncio.get_running_loop(), len(pcm) / 2 / sample_rate
        began, slow_s = loop.time(), SLOW_S * (1 + length_s / 30)
        alarm = loop.call_later(slow_s, self._slow, slow_s)
        try:
            answer = await asyncio.wait_for(self._converse(pcm, sample_rate), GIVE_UP_S + length_s)
        except Exception as error:  # the library passes on whatever a malformed event causes
            self._failed(error)
            return None
        finally:
            alarm.cancel()
        # Well inside the limit, or one that is about that slow would be reported at every other turn.
        if self._trouble != "slow" or loop.time() - began < slow_s / 2:
            self._recovered()
        return answer

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[AsyncClient]:
        client, self._reached = AsyncClient.from_uri(self._uri), False
        await client.connect()
        self._reached = True
        try:
            yield client
        finally:
            with suppress(OSError, asyncio.TimeoutError):  # it waits for a server that has stopped reading
                await asyncio.wait_for(client.disconnect(), _HANG_UP_S)

    async def _visit(self) -> None:
        async with self._connection():
            pass

    async def _converse(self, pcm: bytes, sample_rate: int) -> Transcript:
        async with self._connection() as client:
            await client.write_event(Transcribe(language=self._language).event())
            await client.write_event(AudioStart(sample_rate, width=2, channels=1).event())
            for start in range(0, len(pcm), _CHUNK_BYTES):
                audio = pcm[start : start + _CHUNK_BYTES]
                await client.write_event(AudioChunk(sample_rate, 2, 1, audio).event())
            await client.write_event(AudioStop().event())
            while event := await client.read_event():
                if Error.is_type(event.type):
                    raise _NoTranscriptError("it answered with an error")
                if Transcript.is_type(event.type):
                    answer = Transcript.from_event(event)
                    return Transcript(answer.text.strip(), language=answer.language or self._language)
        raise _NoTranscriptError("it hung up with no transcript")

    def _slow(self, slow_s: float) -> None:
        if self._trouble is None:
            self._trouble = "slow"
            log.warning(
                "the recogniser at %s is slow (no answer in %.0f s): give it a smaller model or more cores",
                *(self._uri, slow_s),
            )

    def _failed(self, error: Exception) -> None:
        if self._trouble in (None, "slow"):
            remedy = "see its log" if self._reached else "start it, or check the address"
            log.warning("the recogniser at %s is down (%s): %s", self._uri, _cause(error), remedy)
        self._trouble = "failing" if self._reached else "unreachable"

    def _recovered(self) -> None:
        if self._trouble:
            log.info("the recogniser at %s has recovered", self._uri)
        self._trouble = None
