"""Conversations as they are scored: with silence after the last turn, and with noise if asked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError
from vap_edge.labels.audio import SAMPLE_RATE, Audio, LongAudio, blocks, windows
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import floor_noise
from vap_edge.labels.readers import read_conversations
from vap_edge.tape.sound import open_conversation


def find_cases(
    paths: Sequence[Path], split: str | None = None, user: str | None = None
) -> Iterator[Conversation]:
    for case in read_conversations(paths, split, user, open_conversation):
        yield case if case.audio is None else replace(case, audio=with_silence(case.audio))


def with_silence(audio: Audio) -> LongAudio:
    silence = floor_noise(audio, SAMPLE_RATE)
    return LongAudio((len(audio) + len(silence), audio.shape[1]), lambda: chain(blocks(audio), [silence]))


def with_noise(cases: Iterator[Conversation], noise_path: Path, ratio_db: float) -> Iterator[Conversation]:
    """Adds the second half of a noise recording (training has the first) to the user's channel."""
    noise = read_audio(noise_path, SAMPLE_RATE)[:, 0]
    noise = noise[len(noise) // 2 :]
    if not (noise_rms := noise.std()):
        raise InputError(f"{noise_path} is silent: give a recording of noise")
    rng = np.random.default_rng(0)
    for case in cases:
        if case.audio is None:
            raise InputError(
                "noise can only be added to audio, and these are labels alone: leave out --noise"
            )
        power = np.concatenate([some[..., 0].var(axis=1) for some in windows(case.audio, 320)])
        speech_rms = np.sqrt(power[power >= power.max() / 1000].mean())  # within 30 dB of the loudest
        gain = speech_rms / noise_rms / 10 ** (ratio_db / 20)
        yield replace(case, audio=_mixed(case.audio, noise, gain, -int(rng.integers(len(noise)))))


def _mixed(audio: Audio, noise: Samples, gain: float, start: int) -> LongAudio:
    def read() -> Iterator[Samples]:
        position = start
        for block in map(np.copy, blocks(audio)):
            block[:, 0] += gain * noise[np.arange(position, position + len(block)) % len(noise)]
            position += len(block)
            yield block

    return LongAudio((len(audio), audio.shape[1]), read)
