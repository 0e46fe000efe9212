"""The banks of speech that scenes are cut from, with voice activity model-labelled by Silero."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import read_audio
from vap_edge.labels.annotations import bridge, runs
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_bench.peers import silero
from vap_edge_export.network.model import SAMPLE_RATE
from vap_edge_export.training.clips import in_threads

FRAME_SAMPLES = SAMPLE_RATE // LABEL_RATE_HZ
SPEECH_RMS = 0.05
Track = NDArray[np.float32]


@dataclass(frozen=True)
class Clip:
    samples: NDArray[np.float16]
    """Scaled so that its speech is at `SPEECH_RMS`."""
    voice: Track
    """The probability of speech in each 20 ms."""
    claim: bool | None = None
    """Whether it claims the floor or is a backchannel, where that is known."""

    def phrases(self) -> NDArray[np.int64]:
        """[phrases, 2]: runs of speech, in frames, between pauses of 100 ms or more."""
        return runs(bridge(self.voice > 0.5, 4))


class Stretch(NamedTuple):
    """A clip up to one of its pauses."""

    clip: Clip
    pause_frame: int


@dataclass
class Bank:
    """One corpus. Its ends and holds are drawn equally often, so the corpus says nothing of the label."""

    share: float
    clips: list[Clip] = field(default_factory=list)
    holds: list[Stretch] = field(default_factory=list)
    ends: list[Stretch] = field(default_factory=list)
    trust: float = 1.0
    """How much its ends and holds count."""

    @property
    def labelled(self) -> bool:
        return bool(self.holds and self.ends)

    def add_pause(self, clip: Clip, frame: int, ends_turn: bool) -> None:
        (self.ends if ends_turn else self.holds).append(Stretch(clip, min(frame, len(clip.voice))))


_teacher = cache(silero.Silero)


def silero_voice(samples: Track) -> Track:
    probabilities = _teacher()(samples)
    centres = (np.arange(len(probabilities)) + 0.5) * silero.HOP_SAMPLES
    frames = (np.arange(len(samples) // FRAME_SAMPLES) + 0.5) * FRAME_SAMPLES
    return np.interp(frames, centres, probabilities).astype(np.float32)


def frame_power(samples: NDArray[np.floating]) -> Track:
    """Of each whole 20 ms."""
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    return frames.var(axis=1, dtype=np.float32)


def audible(samples: Track) -> Track:
    """For short, clean clips, in which Silero misses a hum. Like Silero's, this label outlasts the sound."""
    power = frame_power(samples)
    loud = bridge(power > power.max() / 500, 10)
    return np.minimum(np.convolve(loud, [1, 1, 1, 0.5])[: len(loud)], 1).astype(np.float32)


def _clip(samples: Track, voice: Track) -> Clip:
    samples = samples[: len(voice) * FRAME_SAMPLES]
    level = np.sqrt((frame_power(samples) @ voice + 1e-8) / (voice.sum() + 1e-2))
    gain = min(SPEECH_RMS / level, 100)
    return Clip((samples * gain).astype(np.float16), voice)


def load_clips(
    paths: Sequence[Path], cache_folder: Path, label: Callable[[Track], Track] = silero_voice
) -> list[list[Clip]]:
    """Each channel of each file. Labels are cached under the hash of the file's content."""
    cache_folder.mkdir(parents=True, exist_ok=True)

    def load(path: Path) -> list[Clip]:
        channels = np.ascontiguousarray(read_audio(path, SAMPLE_RATE).T)
        cached = cache_folder / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:24]}.npy"
        if not cached.exists():
            voices = np.stack([label(channel) for channel in channels])
            with NamedTemporaryFile(dir=cache_folder, delete=False) as partial:
                np.save(partial, np.round(voices * 255).astype(np.uint8))
            Path(partial.name).replace(cached)
        return [_clip(*pair) for pair in zip(channels, np.load(cached) / np.float32(255), strict=True)]

    return in_threads(load, paths, "labelling")
