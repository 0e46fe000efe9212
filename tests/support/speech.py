"""Synthetic speech, cut from the bundled dialogue."""

import functools

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE, script


@functools.cache
def dialogue(rate=16_000):
    """[n, 2], read-only."""
    audio = read_audio(DIALOGUE, rate)
    audio.flags.writeable = False
    return audio


def one_turn(rate=16_000):
    """A user's sentence, with 0.4 s of zeros before it and 2 s after: [n]."""
    line = next(line for line in script() if line.role == "turn")
    speech = dialogue(rate)[round(line.start_s * rate) : round(line.end_s * rate), 0]
    return np.pad(speech, (round(0.4 * rate), 2 * rate))


def to_int16(audio):
    return np.round(audio * 32767).astype(np.int16)


def events(messages):
    return [message for message in messages if message.type not in ("frame", "hello")]


def types(messages):
    return [message.type for message in events(messages)]
