"""What goes from the service to the topics, and back. All of it runs on one asyncio loop."""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from vap_edge.errors import InputError, VapEdgeError
from vap_edge.ipc import wire
from vap_edge.logs import Recurring
from vap_edge.messages import Error, Frame, Message, Status, Utterance
from vap_edge.requests import Agent, GetStatus, Presence, Reset, Subscribe
from vap_edge.ros.floor import Floor
from vap_edge.ros.health import Health
from vap_edge.ros.link import Link
from vap_edge.ros.standing import Standing

if TYPE_CHECKING:
    from vap_edge.ros.node import VapEdgeNode

_STALE_S = 3
_MAX_REFUSAL_CHARACTERS = 300

log = logging.getLogger(__name__)


class Bridge:
    def __init__(self, node: "VapEdgeNode") -> None:
        self._node = node
        self._floor, self._standing = Floor(), Standing()
        self._link = Link(node.socket, self._hear, self._lose, self._standing.requests)
        self._health = Health("ERROR", "the service has not answered yet")
        self._refusals = Recurring(log)

    async def run(self) -> None:
        """Until it is cancelled."""
        self._show_floor()
        try:
            await asyncio.gather(self._link.run(), self._report_health(), self._watch_publishers())
        finally:
            self._floor = Floor()
            self._show_floor()
            self._node.publish_health(Health("STALE", "the node has stopped"))

    async def take(self, message: wire.RequestLike, topic: str) -> None:
        """A request from a topic. If it can't be used, an `error` event says why."""
        try:
            match request := wire.decode_request(message):
                case Subscribe():
                    # It could stop our frames, or put the microphone on the network.
                    raise InputError("the node takes no 'subscribe': for frames, set its `frames` parameter")
                case GetStatus():
                    self._node.publish_event(await self._link.status())
                case Agent() | Presence():
                    self._standing.note(request, topic)
                    with suppress(VapEdgeError):  # a service that is away is told when it comes back
                        await self._link.send(request)
                case _:
                    self._standing.note(request, topic)
                    await self._link.send(request)
        except VapEdgeError as error:
            self._refuse(str(error))

    async def reset(self) -> None:
        """Returns once the service has done it, and raises if it has not."""
        self._standing.note(Reset(), "")
        await self._link.send(Reset())
        await self._link.status()

    def _hear(self, message: Message) -> None:
        match message:
            case Frame():
                if message.shift is not None:
                    self._node.publish_shift(message.shift)
                if self._node.frames:
                    self._node.publish_event(message)
            case Status():
                self._set_health(Health.of(message))
            case Error():
                self._refuse(message.detail)
            case _:
                self._node.publish_event(message)
        if isinstance(message, Utterance):
            self._node.publish_text(message.text)
        self._floor.follow(message)
        self._show_floor()
        if self._floor.in_doubt_after(message):
            self._link.refresh()

    def _lose(self, reason: str) -> None:
        self._floor = Floor()
        self._show_floor()
        self._set_health(Health("ERROR", reason))

    def _refuse(self, reason: str) -> None:
        reason = reason[:_MAX_REFUSAL_CHARACTERS]
        self._refusals.warn(f"a request was refused: {reason}")
        self._node.publish_event(Error(detail=reason))

    def _show_floor(self) -> None:
        self._node.publish_floor(self._floor.state, "user" in self._floor.speaking)

    def _set_health(self, health: Health) -> None:
        before, self._health = self._health, health
        if health.summary != before.summary:
            log.log(logging.INFO if health.level == "OK" else logging.WARNING, "%s", health.summary)
            self._node.publish_health(health)

    async def _report_health(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self._health.status and self._link.unanswered_s >= _STALE_S:
                self._health = Health("STALE", "the service is not answering")
            self._node.publish_health(self._health)

    async def _watch_publishers(self) -> None:
        while True:
            await asyncio.sleep(1)
            for request, topic in self._standing.withdrawals(self._node.count_publishers):
                log.warning("%s has no publisher left, so its '%s' no longer stands", topic, request.type)
                await self.take(request, topic)
