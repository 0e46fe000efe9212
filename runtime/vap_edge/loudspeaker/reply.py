"""One reply: its audio that has yet to be played, its volume, and what became of it."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.messages import AboutTurn

RAMP_S = 0.02
"""From full volume to none."""


class Reply:
    """What `Loudspeaker.say` returns. Call `wait`, or await it, for the end."""

    def __init__(self, track: "Track") -> None:
        self._track = track

    @property
    def heard_s(self) -> float:
        """How much of its audio has gone to the device. Once it is done, all of that has been played."""
        return self._track.taken / self._track.sample_rate

    @property
    def interrupted(self) -> bool:
        """Whether it was stopped before its end."""
        return self._track.stopped

    @property
    def done(self) -> bool:
        return self._track.ended.done()

    def wait(self, timeout_s: float | None = None) -> "Reply":
        """Until it is done. Raises what made it fail: the device's error, or its own source's."""
        self._track.ended.result(timeout_s)
        return self

    def __await__(self) -> Generator[Any, None, "Reply"]:
        yield from asyncio.wrap_future(self._track.ended).__await__()
        return self


class Track:
    """The loudspeaker's side of a reply. `changed` guards it, and wakes the player."""

    def __init__(self, sample_rate: int, answers: AboutTurn | None, changed: threading.Condition) -> None:
        self.sample_rate, self.answers = sample_rate, answers
        self._changed = changed
        self._pieces: deque[Samples] = deque()
        self._gain: float | None = None
        self._whole = self.stopped = False
        self._error: Exception | None = None
        self.waiting = self.taken = 0
        """In samples."""
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # so that giving up on waiting does not cancel it

    def add(self, samples: Samples) -> None:
        with self._changed:
            self._pieces.append(samples)
            self.waiting += len(samples)
            self._changed.notify()

    def complete(self, error: Exception | None = None) -> None:
        """No more audio will come."""
        with self._changed:
            self._whole, self._error = True, self._error or error
            self._changed.notify()

    @property
    def over(self) -> bool:
        """Nothing more of it will be played."""
        return not (self._gain and self.waiting) if self.stopped else self._whole and not self.waiting

    def take(self, count: int, volume: float) -> Samples:
        """At most `count` samples. The gain slides to `volume`, or to nothing once the reply is stopped."""
        target, step = 0.0 if self.stopped else volume, 1 / (RAMP_S * self.sample_rate)
        gain = target if self._gain is None else self._gain
        samples = self._next(min(count, math.ceil(gain / step) if self.stopped else count, self.waiting))
        self._gain = gain
        if gain == target or not len(samples):
            return samples * np.float32(gain)
        reach = step * np.arange(1, len(samples) + 1)
        gains = np.clip(target, gain - reach, gain + reach)
        self._gain = float(gains[-1])
        return samples * gains.astype(np.float32)

    def _next(self, count: int) -> Samples:
        samples, filled = np.empty(count, np.float32), 0
        while filled < count:
            piece = self._pieces.popleft()
            used = min(len(piece), count - filled)
            samples[filled : filled + used] = piece[:used]
            filled += used
            if used < len(piece):
                self._pieces.appendleft(piece[used:])
        self.waiting -= count
        self.taken += count
        return samples

    def end(self, error: Exception | None = None) -> None:
        self._pieces.clear()
        if error := error or self._error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)
