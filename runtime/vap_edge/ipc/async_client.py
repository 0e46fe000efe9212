"""An asyncio client for the service's socket."""

import asyncio
from contextlib import suppress

from vap_edge.errors import VapEdgeError
from vap_edge.ipc import wire
from vap_edge.ipc.limits import MAX_LINE_BYTES
from vap_edge.ipc.session import FAREWELL_S, GONE, Session, SocketPath
from vap_edge.messages import Message
from vap_edge.requests import Subscribe


class _Reader(asyncio.StreamReader):
    def set_exception(self, exc: object) -> None:
        """A reset ends the stream. asyncio would also throw away the messages that came before it."""
        self.feed_eof()


class AsyncClient:
    """`Client` for asyncio, with the same arguments and the same reconnection. `async with` connects it.

    One task iterates, and any may send. Cancelling a read loses nothing, and a send is never cut in half.
    """

    def __init__(
        self,
        path: SocketPath | None = None,
        *,
        frames: bool = False,
        audio: bool = False,
        reconnect: bool | None = None,
    ) -> None:
        self._session = Session(path, Subscribe(frames=frames, audio=audio), reconnect)
        self._lock = asyncio.Lock()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    def _current(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._streams is None:
            raise VapEdgeError("the client is not connected: use it as `async with AsyncClient() as client`")
        return self._streams

    async def _open(self) -> None:
        # Connecting to a Unix socket succeeds or fails at once, so this does not hold up the loop.
        connection = self._session.connect(blocking=False)
        loop, reader = asyncio.get_running_loop(), _Reader(MAX_LINE_BYTES)
        transport, protocol = await loop.create_unix_connection(
            lambda: asyncio.StreamReaderProtocol(reader), sock=connection
        )
        # So that `drain` waits for the last byte, and closing straight after `send` loses nothing.
        transport.set_write_buffer_limits(0)
        self._streams = reader, asyncio.StreamWriter(transport, protocol, reader, loop)

    async def _replace(self, dead: asyncio.StreamWriter) -> bool:
        """One try at a new connection, unless another task has just made one."""
        async with self._lock:
            if self._current()[1] is dead and self._session.may_reconnect:
                dead.close()
                with suppress(VapEdgeError):
                    await self._open()
            return self._current()[1] is not dead

    async def send(self, request: wire.RequestLike) -> None:
        """Send a request such as `{"type": "agent", "speaking": True}`. Raises while the service is away."""
        lines = self._session.lines_for(request)
        for retry in (True, False):
            _, writer = self._current()
            with suppress(OSError):
                if not writer.is_closing():
                    writer.write(lines)
                    await writer.drain()
                if not writer.is_closing():
                    return
            if not (retry and await self._replace(writer)):
                raise VapEdgeError(GONE)

    async def _wait_for_service(self, dead: asyncio.StreamWriter) -> bool:
        for pause_s in self._session.retry_pauses_s():
            await asyncio.sleep(pause_s)
            if await self._replace(dead):
                return True
        return False

    def __aiter__(self) -> "AsyncClient":
        return self

    async def __anext__(self) -> Message:
        # Not a generator, which a timeout around one message would end for good.
        while not self._session.closed:
            reader, writer = self._current()
            try:
                line = await reader.readuntil(b"\n")
            except asyncio.IncompleteReadError:
                if not await self._wait_for_service(writer):
                    break
            else:
                if message := wire.decode_message(line):
                    return message
        raise StopAsyncIteration

    async def close(self) -> None:
        """Hang up, which ends the iteration. See `Client.close`."""
        self._session.closed = True
        async with self._lock:
            if self._streams:
                _, writer = self._streams
                if self._session.farewell and not (
                    writer.is_closing() or writer.transport.get_write_buffer_size()
                ):
                    with suppress(OSError, asyncio.TimeoutError):
                        writer.write(self._session.farewell)
                        await asyncio.wait_for(writer.drain(), FAREWELL_S)
                if writer.transport.get_write_buffer_size():
                    writer.transport.abort()  # `close` would wait on a service that is not reading
                writer.close()
                with suppress(OSError):
                    await writer.wait_closed()

    async def __aenter__(self) -> "AsyncClient":
        await self._open()
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        if failure:
            self._session.farewell = b""
        await self.close()
