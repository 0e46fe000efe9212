"""Dry scenes for the encoders: stretches of speech laid on a silent track, with their targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vap_edge_export.training.speech import FRAME_SAMPLES, Recording, Source, Stretch, Track

Item = TypeVar("Item")

_FADE = np.linspace(0, 1, FRAME_SAMPLES, dtype=np.float32)
# The cue is taught from just before a pause until well into it, and most where decisions are made.
_CUE_LEAD_FRAMES = 10
_CUE_WEIGHTS = np.interp(np.arange(-_CUE_LEAD_FRAMES, 40), [-10, 0, 4, 14, 40], [0.2, 0.5, 1, 1, 0.1])
_MID_SPEECH_WEIGHT = 0.02


def pick(rng: np.random.Generator, items: Sequence[Item], shares: Sequence[float] | None = None) -> Item:
    return items[rng.choice(len(items), p=None if shares is None else np.divide(shares, sum(shares)))]


def pick_source(rng: np.random.Generator, sources: Sequence[Source]) -> Source:
    return pick(rng, sources, [source.share for source in sources])


def pick_stretch(rng: np.random.Generator, source: Source, ends_turn: bool) -> Stretch:
    return pick(rng, source.ends if ends_turn else source.holds)


@dataclass
class Scene:
    """`voice`, `cue` and `cue_weight` have a value for each 20 ms."""

    frames: int
    audio: Track = field(init=False)
    voice: Track = field(init=False)
    cue: Track = field(init=False)
    cue_weight: Track = field(init=False)

    def __post_init__(self) -> None:
        self.audio = np.zeros(self.frames * FRAME_SAMPLES, np.float32)
        self.voice, self.cue, self.cue_weight = np.zeros((3, self.frames), np.float32)

    def lay(
        self, recording: Recording, start: float, first: int, last: int, speed: float = 1, gain: float = 1
    ) -> None:
        """Add the recording, from its frame `start`, over the scene's frames `first` to `last`."""
        start -= min(first, 0) * speed
        first, last = max(first, 0), min(last, self.frames)
        if last <= first:
            return

        def read(values: NDArray[np.floating], per_frame: int) -> Track:
            positions = (start * per_frame + np.arange((last - first) * per_frame) * speed).clip(
                0, len(values) - 1
            )
            low = int(positions[0])
            part = values[low : int(positions[-1]) + 2].astype(np.float32)
            return np.interp(positions - low, np.arange(len(part)), part).astype(np.float32)

        audio = gain * read(recording.samples, FRAME_SAMPLES)
        audio[:FRAME_SAMPLES] *= _FADE
        audio[-FRAME_SAMPLES:] *= _FADE[::-1]
        self.audio[first * FRAME_SAMPLES : last * FRAME_SAMPLES] += audio
        voice = read(recording.voice, 1)
        voice[start + np.arange(last - first) * speed >= len(recording.voice)] = 0
        np.maximum(self.voice[first:last], voice, out=self.voice[first:last])

    def lay_stretch(
        self, rng: np.random.Generator, stretch: Stretch, first: int, pause: int, speed: float
    ) -> None:
        """Lay the end of a stretch so that its pause begins at the frame `pause`.

        Ends and holds are cut off alike, so the silence after them says nothing of the label.
        """
        start = stretch.pause_frame - (pause - first) * speed
        self.lay(stretch.recording, start, first, pause + int(rng.integers(1, 5)), speed, draw_gain(rng))


def draw_speed(rng: np.random.Generator) -> float:
    """Changes pitch and formants too, which makes many voices out of a few."""
    return float(np.exp(rng.uniform(-0.22, 0.22)))


def draw_gain(rng: np.random.Generator) -> float:
    return float(10 ** (rng.normal(0, 3) / 20))


def _lay_pause(rng: np.random.Generator, scene: Scene, source: Source, first: int) -> int:
    ends_turn, speed = rng.random() < 0.5, draw_speed(rng)
    stretch = pick_stretch(rng, source, ends_turn)
    pause = first + int(min(stretch.pause_frame / speed, rng.uniform(75, 200)))
    following = pause + int(rng.integers(18, 60))
    scene.lay_stretch(rng, stretch, first, pause, speed)
    scene.cue_weight[first:pause] = _MID_SPEECH_WEIGHT * scene.voice[first:pause]
    taught = np.arange(len(_CUE_WEIGHTS)) + pause - _CUE_LEAD_FRAMES
    inside = (taught >= first) & (taught < min(following, scene.frames))
    scene.cue[taught[inside]] = ends_turn
    scene.cue_weight[taught[inside]] = _CUE_WEIGHTS[inside]
    return following


def _lay_excerpt(rng: np.random.Generator, scene: Scene, source: Source, first: int) -> int:
    """Part of a recording with its own silences and breaths."""
    recording, speed = pick(rng, source.recordings), draw_speed(rng)
    frames = int(min(len(recording.voice) / speed, rng.uniform(100, 400)))
    start = rng.uniform(0, max(len(recording.voice) - frames * speed, 0))
    scene.lay(recording, start, first, first + frames, speed, draw_gain(rng))
    return first + frames


def speech_scene(rng: np.random.Generator, sources: Sequence[Source], frames: int) -> Scene:
    scene = Scene(frames)
    position = int(rng.integers(40))
    if rng.random() < 0.16:  # nobody, or a meeting of people who overlap
        for _ in range(rng.choice([0, 3])):
            _lay_excerpt(rng, scene, pick_source(rng, sources), int(rng.integers(frames)))
        return scene
    while position < frames:
        source = pick_source(rng, sources)
        if source.labelled and rng.random() < 0.75:
            position = _lay_pause(rng, scene, source, position)
        else:
            position = _lay_excerpt(rng, scene, source, position) + int(rng.integers(40))
        if rng.random() < 0.12:
            position += int(rng.integers(300))
    return scene
