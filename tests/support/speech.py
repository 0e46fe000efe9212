"""Synthetic speech, cut from the bundled dialogue."""

import functools
from pathlib import Path

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE, script
from vap_edge_bench.field.echo_scenes import through_room
from vap_edge_bench.lobby.material import placed as placed

WORDS = Path(__file__).with_name("words")
"""Single words, from tools/make_words.py."""


@functools.cache
def dialogue(rate=16_000):
    """[n, 2], read-only."""
    audio = read_audio(DIALOGUE, rate)
    audio.flags.writeable = False
    return audio


def one_turn(rate=16_000):
    """A user's sentence, with 0.4 s of zeros before it and 2 s after: [n]."""
    return np.pad(said("user", "turn", rate), (round(0.4 * rate), 2 * rate))


def said(speaker, role, rate=16_000, index=0):
    """One line of the dialogue: [n]."""
    line = [line for line in script() if (line.speaker, line.role) == (speaker, role)][index]
    return dialogue(rate)[round(line.start_s * rate) : round(line.end_s * rate), int(speaker == "agent")]


def hiss(count, level_db=-66, seed=0):
    return np.random.default_rng(seed).normal(0, 10 ** (level_db / 20), count).astype(np.float32)


def echo_of(played, delay_s, reverberation_s=0.5, gain_db=-3, rate=16_000):
    """`played` through a made-up room: a direct path, then noise that dies away by 60 dB in that time."""
    count = round(reverberation_s * rate)
    response = hiss(count, 0) * 10 ** (-3 * np.arange(count) / count)
    response[0] = np.linalg.norm(response) / 2
    return through_room(played, response, round(delay_s * rate), gain_db)


def to_int16(audio):
    return np.round(audio * 32767).astype(np.int16)


def events(messages):
    return [message for message in messages if message.type not in ("frame", "hello")]


def types(messages):
    return [message.type for message in events(messages)]
