"""What an agent uses to speak."""

import asyncio
import threading
from concurrent.futures import Future

from vap_edge.audio.samples import check_rate
from vap_edge.errors import InputError, VapEdgeError
from vap_edge.ipc.session import SocketPath
from vap_edge.loudspeaker.feeding import Audio, Feeder
from vap_edge.loudspeaker.link import Link
from vap_edge.loudspeaker.player import Player
from vap_edge.loudspeaker.playlist import Playlist
from vap_edge.loudspeaker.reply import Reply, Track
from vap_edge.messages import AboutTurn, Message

# So that the service hears the first reply from its start. One that is still loading is not waited for.
_GREETING_S = 5.0


class Loudspeaker:
    """Plays replies through an ALSA device, tells the service what it plays, and ducks and stops on its word.

    `path` is the service's socket, as for `Client`. Open it with `with` or `async with`. It has a connection
    and threads of its own, so `say` and `stop` never wait, and may be called from any thread or task.
    """

    def __init__(
        self, path: SocketPath | None = None, *, device: str = "default", ducked_volume: float = 0.3
    ) -> None:
        if not 0 <= ducked_volume <= 1:
            raise InputError(f"ducked_volume is {ducked_volume}: give a share of the volume, from 0 to 1")
        self._changed = threading.Condition()
        self._playlist = Playlist(ducked_volume)
        self._link = Link(path, self._follow, self._forget_service)
        self._player = Player(device, self._playlist, self._changed, self._link.share)
        self._opened: Future[None] = Future()
        self._opened.set_running_or_notify_cancel()
        self._thread = threading.Thread(target=self._run, name="loudspeaker", daemon=True)
        self._thread.start()

    def _follow(self, message: Message) -> None:
        with self._changed:
            self._playlist.follow(message)
            self._changed.notify()

    def _forget_service(self) -> None:
        with self._changed:
            self._playlist.forget_service()

    def _run(self) -> None:
        try:
            self._player.open()
        except Exception as error:
            self._opened.set_exception(error)
        else:
            self._opened.set_result(None)
            self._link.greeted.wait(_GREETING_S)
        try:
            self._player.run()
        finally:
            self._player.finishing = True
            self._link.close()

    def say(self, audio: Audio, sample_rate: int, *, answers: AboutTurn | None = None) -> Reply:
        """Play `audio` after what is already being said.

        It is an array of floats or int16, bytes of int16, or an iterable or async iterable of such pieces.
        `answers` is the `utterance` or `take_turn` that it replies to: if the user has taken the floor back
        since then, none of it is played.
        """
        if not isinstance(answers, AboutTurn | None):
            raise InputError(
                f"answers is a {type(answers).__name__}: give the utterance or take_turn message"
            )
        track = Track(check_rate(sample_rate), answers, self._changed)
        Feeder(track).start(audio)
        with self._changed:
            if self._player.finishing:
                track.stopped = True
                track.end()
                raise VapEdgeError("the loudspeaker has been closed: open a new one")
            self._playlist.add(track)
            self._changed.notify()
        return Reply(track)

    def stop(self) -> None:
        """Fade out what is being said, and drop what was to follow."""
        with self._changed:
            self._playlist.stop()
            self._changed.notify()

    def close(self) -> None:
        """Stop, and free the device."""
        self.stop()
        self._finish()

    def _finish(self) -> None:
        with self._changed:
            self._player.finishing = True
            self._changed.notify()
        self._thread.join()

    def __enter__(self) -> "Loudspeaker":
        try:
            self._opened.result()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        """What is being said is finished first, unless the block has failed."""
        try:
            if error_type is None:
                self._finish()
        finally:
            self.close()

    async def __aenter__(self) -> "Loudspeaker":
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, error_type: object, *_: object) -> None:
        try:
            await asyncio.to_thread(self.__exit__, error_type)
        finally:
            self.stop()  # if this task is cancelled, the thread would go on to the reply's end
