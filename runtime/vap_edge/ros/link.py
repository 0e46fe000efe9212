"""The node's connection to a service that may not have started yet, and may restart or hang."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from vap_edge.errors import VapEdgeError
from vap_edge.ipc.async_client import AsyncClient
from vap_edge.ipc.session import GONE, RETRY_S, SocketPath
from vap_edge.messages import Error, Hello, Message, Status
from vap_edge.requests import GetStatus, Request

PATIENCE_S = 5
"""A service that answers no `status` for this long counts as gone, so nothing waits on it for longer."""


class Link:
    """Gives `hear` every message, frames and a `status` each second among them.

    `lose` is told why, whenever a connection ends or can't be made. `standing` gives the requests that each
    new connection starts with. A client's own reconnection would not tell us of the loss.
    """

    def __init__(
        self,
        path: SocketPath | None,
        hear: Callable[[Message], None],
        lose: Callable[[str], None],
        standing: Callable[[], list[Request]],
    ) -> None:
        self._path, self._hear, self._lose, self._standing = path, hear, lose, standing
        self._client: AsyncClient | None = None
        self._status_wanted = asyncio.Event()
        # One `status` is asked for at a time, so each answer is known to be for the first of these.
        self._asked: list[asyncio.Future[Status | None]] = []
        self._not_yet_asked: list[asyncio.Future[Status | None]] = []
        self.unanswered_s = 0

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            try:
                async with AsyncClient(self._path, frames=True, reconnect=False) as client:
                    await self._serve(client)
            except VapEdgeError as error:
                self._lose(str(error))
            await asyncio.sleep(RETRY_S)

    async def send(self, request: Request) -> None:
        await self._connected().send(request)

    async def status(self) -> Status:
        """The service's report, once it has acted on all that was sent before."""
        self._connected()
        self._not_yet_asked.append(answer := asyncio.get_running_loop().create_future())
        self.refresh()
        if (status := await answer) is None:
            raise VapEdgeError(GONE)
        return status

    def refresh(self) -> None:
        """Have `hear` given a new `status` soon."""
        self._status_wanted.set()

    def _connected(self) -> AsyncClient:
        if self._client is None:
            raise VapEdgeError("the service is not there: start it, and send this again")
        return self._client

    async def _serve(self, client: AsyncClient) -> None:
        """Raises the reason why it has ended."""
        # Under systemd a connection is accepted before the service has started, which may take long.
        greeting = await anext(client, None)
        if not isinstance(greeting, Hello):
            raise VapEdgeError(greeting.detail if isinstance(greeting, Error) else "the service has gone")
        self._hear(greeting)
        self._client, self.unanswered_s = client, 0
        self.refresh()
        tasks = [asyncio.create_task(self._ask(client)), asyncio.create_task(self._follow(client))]
        try:
            for request in self._standing():
                await client.send(request)
            while self.unanswered_s < PATIENCE_S:
                done, _ = await asyncio.wait(tasks, timeout=1, return_when=asyncio.FIRST_COMPLETED)
                if done:
                    done.pop().result()
                    raise VapEdgeError("the service has gone")
                self.unanswered_s += 1
                self.refresh()
            raise VapEdgeError(f"the service did not answer within {PATIENCE_S} s: see its log")
        finally:
            self._client = None
            self._asked, self._not_yet_asked = self._asked + self._not_yet_asked, []
            self._answer(None)
            for task in tasks:
                task.cancel()

    async def _follow(self, client: AsyncClient) -> None:
        async for message in client:
            self._hear(message)
            if isinstance(message, Status):
                self.unanswered_s = 0
                self._answer(message)

    async def _ask(self, client: AsyncClient) -> None:
        while True:
            await self._status_wanted.wait()
            self._status_wanted.clear()
            answer = asyncio.get_running_loop().create_future()
            self._asked, self._not_yet_asked = [*self._not_yet_asked, answer], []
            with suppress(VapEdgeError):  # the service has gone, which the other task is about to find
                await client.send(GetStatus())
            await answer

    def _answer(self, status: Status | None) -> None:
        while self._asked:
            if not (answer := self._asked.pop()).cancelled():
                answer.set_result(status)
