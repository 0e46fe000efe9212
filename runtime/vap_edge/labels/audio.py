"""A conversation's audio: an array, or for a long recording a way to read it again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from vap_edge.audio.samples import Samples

SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class LongAudio:
    shape: tuple[int, int]
    """(samples, channels), as an array has."""
    read: Callable[[], Iterator[Samples]]
    """Each call gives all of it, as [n, channels] blocks."""

    def __len__(self) -> int:
        return self.shape[0]


Audio = Samples | LongAudio


def blocks(audio: Audio) -> Iterator[Samples]:
    """In constant memory."""
    if isinstance(audio, LongAudio):
        return audio.read()
    return (audio[start : start + SAMPLE_RATE] for start in range(0, len(audio), SAMPLE_RATE))


def whole(audio: Audio) -> Samples:
    return np.concatenate(list(audio.read())) if isinstance(audio, LongAudio) else audio


def windows(audio: Audio, length: int) -> Iterator[Samples]:
    """[windows, length, channels] at a time. An unfinished last window is left out."""
    held = np.zeros((0, audio.shape[1]), np.float32)
    for block in blocks(audio):
        ready, held = np.split(np.concatenate((held, block)), [(len(held) + len(block)) // length * length])
        yield ready.reshape(-1, length, audio.shape[1])
