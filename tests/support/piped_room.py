"""A room between a microphone and a loudspeaker, which are pipes behind real libasound (card.c).

Its clock stands still while anything is being worked out, so no result depends on the machine's pace.
"""

import fcntl
import os
import select
from contextlib import contextmanager

import numpy as np

from tests.support.commands import PATIENCE_S, read_until
from tests.support.speech import echo_of, hiss, to_int16, types

RATE, BLOCK = 22_050, 882


@contextmanager
def pipe_at(path):
    """In place of any file there."""
    path.unlink(missing_ok=True)
    os.mkfifo(path, 0o600)
    pipe = os.open(path, os.O_RDWR)
    try:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        yield pipe
    finally:
        os.close(pipe)


class PipedRoom:
    """`client` is connected to the service that has the microphone, and takes frames."""

    def __init__(self, microphone, loudspeaker, client):
        self._microphone, self._loudspeaker, self._messages = microphone, loudspeaker, iter(client)
        self._client = client
        self._sound = hiss(40 * RATE)
        self._echo = echo_of(np.eye(1, RATE // 2, dtype=np.float32)[0], 0.1, 0.3, -9, RATE)
        self._now = self._played_until = 0
        self.events = []

    def add(self, sound, at=None):
        self._sound[self._now if at is None else at :][: len(sound)] += sound

    def wait_for(self, kind):
        """The first of that type in `events`, which may have come already."""
        if kind not in types(self.events):
            self.events += read_until(self._messages, kind)
        return next(event for event in self.events if event.type == kind)

    def status(self):
        self._client.send({"type": "status"})
        self.events += read_until(self._messages, "status")
        return self.events[-1]

    def take_playback(self, patience_s):
        """What the loudspeaker has been given will echo after what it was given before."""
        if not select.select([self._loudspeaker], [], [], patience_s)[0]:
            return False
        samples = np.frombuffer(os.read(self._loudspeaker, 2 * BLOCK), "<i2") / 32768
        self._played_until = max(self._played_until, self._now)
        self.add(np.convolve(samples, self._echo), self._played_until)
        self._played_until += len(samples)
        return True

    def run(self, seconds, until=None, playing=False):
        """Returns whether that event came. While `playing`, the card's buffer is kept full.

        That holds a second, so a `duck` changes nothing in the room until a short word is over.
        """
        for _ in range(round(seconds * RATE / BLOCK)):
            while playing and self._played_until < self._now + RATE:
                assert self.take_playback(PATIENCE_S)
            seen = len(self.events)
            os.write(self._microphone, to_int16(self._sound[self._now :][:BLOCK].clip(-1, 1)).tobytes())
            self._now += BLOCK
            self.events += read_until(self._messages, "frame")
            if until in types(self.events[seen:]):
                return True
        return False
