"""Conversations as they are scored: with silence after the last turn, and with noise if asked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.errors import InputError
from vap_edge.labels.conversation import SAMPLE_RATE, Conversation
from vap_edge.labels.pauses import append_silence
from vap_edge.labels.readers import read_conversations


def find_cases(
    paths: Sequence[Path], split: str | None = None, user: str | None = None
) -> Iterator[Conversation]:
    for case in read_conversations(paths, split, user):
        yield case if case.audio is None else replace(case, audio=append_silence(case.audio, SAMPLE_RATE))


def with_noise(cases: Iterator[Conversation], noise_path: Path, ratio_db: float) -> Iterator[Conversation]:
    """Adds the second half of a noise recording (training has the first) to the user's channel."""
    noise = read_audio(noise_path, SAMPLE_RATE)[:, 0]
    noise = noise[len(noise) // 2 :]
    if not noise.std():
        raise InputError(f"{noise_path} is silent: give a recording of noise")
    rng = np.random.default_rng(0)
    for case in cases:
        if case.audio is None:
            raise InputError(
                "noise can only be added to audio, and these are labels alone: leave out --noise"
            )
        audio = case.audio.copy()
        power = audio[: len(audio) // 320 * 320, 0].reshape(-1, 320).var(axis=1)
        speech_rms = np.sqrt(
            power[power >= power.max() / 1000].mean()
        )  # the frames within 30 dB of the loudest
        looped = np.resize(np.roll(noise, rng.integers(len(noise))), len(audio))
        audio[:, 0] += looped * (speech_rms / noise.std() / 10 ** (ratio_db / 20))
        yield replace(case, audio=audio)
