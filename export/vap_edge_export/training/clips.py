"""Clips that are slow to make, kept as files."""

import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import soundfile
from tqdm import tqdm

from vap_edge.audio.samples import Samples
from vap_edge_export.network.model import SAMPLE_RATE

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(tqdm(pool.map(work, items), title, len(items), disable=None, delay=1))


def cached_clips(
    items: Sequence[Item], make: Callable[[np.random.Generator, Item], Samples], folder: Path
) -> list[Path]:
    """Each item's file, made now if the folder lacks it. A clip depends only on its item and its position."""
    folder.mkdir(parents=True, exist_ok=True)

    def clip(index: int) -> Path:
        digest = hashlib.sha256(f"{folder.name} {index} {items[index]}".encode()).hexdigest()[:12]
        path = folder / f"{index:05}-{digest}.opus"
        if not path.exists():
            audio = make(np.random.default_rng(int(digest, 16)), items[index])
            audio = audio * (0.7 / (np.abs(audio).max() + 1e-9))
            partial = path.with_suffix(".partial")
            # Opus, as the real speech is, so that the codec does not give a corpus away.
            soundfile.write(partial, audio, SAMPLE_RATE, "OPUS", format="OGG", compression_level=0.94)
            partial.rename(path)
        return path

    return in_threads(clip, range(len(items)), folder.name)
