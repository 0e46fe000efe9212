"""Joining the service to a recogniser, for as long as the process runs."""

import asyncio
import logging
from contextlib import suppress

from vap_edge.errors import InputError, VapEdgeError
from vap_edge.ipc.async_client import AsyncClient
from vap_edge.ipc.session import RETRY_S, SocketPath
from vap_edge.messages import Error, Hello
from vap_edge.requests import Transcript
from vap_edge.transcriber.questions import Question, Questions
from vap_edge.transcriber.recogniser import Recogniser

_ASK_AGAIN_S = 0.5

log = logging.getLogger(__name__)


async def transcribe(recogniser: Recogniser, path: SocketPath | None) -> None:
    """The first connection must succeed. Each has its own bridge, so no words reach a later service."""
    connected = False
    while True:
        try:
            async with AsyncClient(path, audio=True, reconnect=False) as client:
                connected = True
                await _Bridge(client, recogniser).run()
        except InputError:
            raise
        except VapEdgeError:
            if not connected:
                raise
        await asyncio.sleep(RETRY_S)


class _Bridge:
    def __init__(self, client: AsyncClient, recogniser: Recogniser) -> None:
        self._client, self._recogniser = client, recogniser
        self._questions = Questions()
        self._news = asyncio.Event()
        self._served = False

    async def run(self) -> None:
        """Until the service hangs up."""
        tasks = [asyncio.create_task(self._follow()), asyncio.create_task(self._ask())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
        if self._served:
            log.warning("the service has gone: waiting for it")

    async def _follow(self) -> None:
        complaint = None
        async for message in self._client:
            if isinstance(message, Error):
                if "share_audio" in message.detail:
                    raise InputError(message.detail)
                if message.detail != complaint:
                    log.warning("the service has refused a message: %s", complaint := message.detail)
            elif not isinstance(message, Hello):
                if not self._served and message.type == "user_audio":
                    self._served = True
                    log.info("hearing the service")
                self._questions.follow(message)
                self._news.set()

    async def _ask(self) -> None:
        """One question at a time: a server goes on working on one that has been abandoned."""
        while True:
            await self._news.wait()
            self._news.clear()
            while question := self._questions.next():
                if not await self._relay(question):
                    await asyncio.sleep(_ASK_AGAIN_S)
            if self._served and self._recogniser.needs_probe:
                await self._recogniser.probe()
                if self._recogniser.needs_probe:
                    await asyncio.sleep(_ASK_AGAIN_S)
                self._news.set()

    async def _relay(self, question: Question) -> bool:
        if not (answer := await self._recogniser.ask(question.pcm, question.sample_rate)):
            return False
        text = self._questions.answer(question, answer.text)
        try:
            transcript = Transcript(text=text, end=question.end, language=answer.language)
        except InputError as error:
            log.warning("a turn gets no words: %s", error)
        else:
            with suppress(VapEdgeError):  # the service has gone, which the other task is about to find
                await self._client.send(transcript)
        return True
