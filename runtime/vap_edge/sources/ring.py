"""The fixed buffer between capture and inference."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vap_edge.audio.samples import Samples


class Problem(NamedTuple):
    code: str
    detail: str


class Audio(NamedTuple):
    samples: Samples
    """[n, channels], valid until the next `read`."""
    captured: float
    """The monotonic time of the last of them."""


class Loss(NamedTuple):
    seconds: float
    problem: Problem | None
    """Why, if the source has failed."""
    outrun: bool = False
    """The ring filled up, because its reader was too slow."""


class Ring:
    """One writer, and one reader at a time. Audio is dropped for all channels at once, and reported."""

    def __init__(self, sample_rate: int, channels: int, capacity_s: float) -> None:
        self._rate = sample_rate
        self._data = np.zeros((round(capacity_s * sample_rate), channels), np.float32)
        self._out = np.zeros_like(self._data)
        self._changed = threading.Condition()
        self._news = threading.Event()
        self._written = self._read = 0
        self._captured = 0.0
        self._loss: Loss | None = None
        self._closed = False
        self.after_write: Callable[[], None] = self.wake
        """Called on the writer's thread, which may read at once instead of waking the reader."""

    def holds(self, count: int) -> bool:
        """Whether `read` would give audio or a loss."""
        return self._written - self._read >= count or self._loss is not None

    def has_room(self, count: int) -> bool:
        return self._written - self._read + count <= len(self._data)

    def write(self, samples: Samples, captured: float, *, wait: bool = False) -> None:
        """Add [n, channels] samples, the last of which was captured at that monotonic time.

        If they don't fit, the whole backlog goes, since decisions about it would come too late to use.
        A source that can `wait`, as a file can, waits for room instead.
        """
        capacity = len(self._data)
        with self._changed:
            while wait and not self.has_room(len(samples)) and not self._closed:
                self._changed.wait()
            if not self.has_room(len(samples)):
                self.lose(max(len(samples) - capacity, 0) / self._rate, outrun=True)
                samples = samples[-capacity:]
            start = self._written % capacity
            head = min(len(samples), capacity - start)
            self._data[start : start + head] = samples[:head]
            if head < len(samples):
                self._data[: len(samples) - head] = samples[head:]
            self._written += len(samples)
            self._captured = captured
        self.after_write()

    def lose(self, seconds: float, problem: Problem | None = None, outrun: bool = False) -> None:
        """Mark a break in the audio. What is still unread from before it is lost too."""
        with self._changed:
            earlier = self._loss or Loss(0.0, None)
            unread_s = (self._written - self._read) / self._rate
            self._loss = Loss(
                earlier.seconds + unread_s + seconds, earlier.problem or problem, earlier.outrun or outrun
            )
            self._read = self._written
        self.wake()

    def read(self, count: int) -> Audio | Loss | None:
        """Exactly `count` samples, or a loss. None if there is neither yet; EOFError at the end."""
        with self._changed:
            if self._loss:
                loss, self._loss = self._loss, None
                return loss
            if self._written - self._read < count:
                if self._closed:
                    raise EOFError
                return None
            start = self._read % len(self._data)
            head = min(count, len(self._data) - start)
            self._out[:head] = self._data[start : start + head]
            if head < count:
                self._out[head:count] = self._data[: count - head]
            self._read += count
            self._changed.notify()
            return Audio(self._out[:count], self._captured - (self._written - self._read) / self._rate)

    def recent_power(self, seconds: float) -> Samples:
        """Each channel's mean square over the latest audio, whether it has been read or not."""
        with self._changed:
            indices = np.arange(self._written - round(seconds * self._rate), self._written)
            recent = self._data.take(indices, axis=0, mode="wrap")
        return np.einsum("nc,nc->c", recent, recent) / len(recent)

    def wait(self) -> None:
        """Until `wake` has been called since the last wait."""
        self._news.wait()
        self._news.clear()

    def wake(self) -> None:
        self._news.set()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self.wake()
