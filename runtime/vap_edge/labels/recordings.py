"""Reading the audio that labels describe."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from vap_edge.audio.files import Sound
from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError
from vap_edge.labels.audio import SAMPLE_RATE, Audio, LongAudio

Opener = Callable[[Path], Sound]

_KEPT_S = 60


def read_recording(path: Path, opener: Opener) -> Audio:
    """The user, or the user and the agent. Two channels that are the same count as one."""

    def read(channels: int = 2) -> Iterator[Samples]:
        with closing(opener(path)) as sound:
            if sound.channels > 2:
                raise InputError(
                    f"{path} has {sound.channels} channels: give the user's, or the user's and the agent's"
                )
            yield from (second[:, :channels] for second in sound.seconds(SAMPLE_RATE))

    kept, length, channels = [], 0, 1
    for second in read():
        length += len(second)
        if not np.array_equal(second[:, 0], second[:, -1]):
            channels = 2
        if length <= _KEPT_S * SAMPLE_RATE:
            kept.append(second)
    if length <= _KEPT_S * SAMPLE_RATE:
        return np.concatenate(kept)[:, :channels]
    return LongAudio((length, channels), lambda: read(channels))
