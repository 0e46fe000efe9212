"""Taking a few seconds of every channel, from a device or a file."""

import itertools
import logging
import math
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vap_edge.audio.files import AudioFile, is_tape
from vap_edge.audio.samples import MAX_CHANNELS, Samples, check_values
from vap_edge.config import Config, overridden
from vap_edge.errors import InputError, VapEdgeError
from vap_edge.sources.alsa import Capture, Stream
from vap_edge.sources.capture import DeviceSource, block_length_s
from vap_edge.tape.sound import TapeSound

# A sound server or `plug` gives as many channels as are asked for, up to about this many.
_MADE_UP_CHANNELS = 32
_PROBE_PERIOD_S = 0.02

log = logging.getLogger(__name__)


class Sample(NamedTuple):
    name: str
    audio: Samples
    """[n, channels]"""
    sample_rate: int
    config: Config
    """The user's, with what a device really gave in place of what it was asked for."""
    live: bool


def from_file(path: str, config: Config, seconds: float) -> Sample:
    with closing(TapeSound(Path(path)) if path != "-" and is_tape(Path(path)) else AudioFile(path)) as file:
        rate = file.sample_rate
        audio = np.concatenate(list(itertools.islice(file.seconds(rate), math.ceil(seconds))))
    if len(audio) < rate:
        raise InputError(f"{file.name} is under a second long: give a few seconds of speech")
    return Sample(file.name, audio[: round(seconds * rate)], rate, config, live=False)


def from_device(config: Config, seconds: float, prompt: str) -> Sample:
    audio = config.audio
    wanted = Stream(audio.sample_rate, audio.channels or MAX_CHANNELS, audio.format)
    with closing(Capture(audio.device, wanted, _PROBE_PERIOD_S)) as capture:
        rate, channels, sample_format = capture.stream
    if audio.channels is None and channels >= _MADE_UP_CHANNELS:
        named = [channel for channel in (audio.user_channel, audio.agent_channel) if isinstance(channel, int)]
        channels = 1 + max([1, *named])
    given = {"audio.sample_rate": rate, "audio.channels": channels, "audio.format": sample_format}
    config = overridden(config, given)
    with closing(DeviceSource(config.audio, block_length_s(config), wait=False)) as source:
        log.info("recording %g s: %s", seconds, prompt)
        pieces, missing = [], round(seconds * source.sample_rate)
        while missing:
            piece = source.read()
            if source.problem:
                raise VapEdgeError(f"recording failed ({source.problem.detail}): check the device's cable")
            if piece is not None:
                check_values(piece[:missing])
                pieces.append(piece[:missing])
                missing -= len(pieces[-1])
    return Sample(audio.device, np.concatenate(pieces), source.sample_rate, config, live=True)
