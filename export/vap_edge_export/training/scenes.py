"""Dry scenes for the encoders: stretches of speech laid on a silent track, with their targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from vap_edge_export.training.effects import sped_up
from vap_edge_export.training.speech import FRAME_SAMPLES, Bank, Clip, Stretch, Track, frame_power

Item = TypeVar("Item")

_FADE = np.linspace(0, 1, FRAME_SAMPLES, dtype=np.float32)
# The cue is taught from just before a pause until well into it, and most where decisions are made.
_CUE_LEAD_FRAMES = 10
_CUE_WEIGHTS = np.interp(np.arange(-_CUE_LEAD_FRAMES, 40), [-10, 0, 4, 14, 40], [0.2, 0.5, 1, 1, 0.1])
_MID_SPEECH_WEIGHT = 0.02
# A claim is taught most in a voice's first second, and backchannels more because they are fewer.
_CLAIM_FRAMES, _LATER_CLAIM_WEIGHT, _BACKCHANNEL_WEIGHT = 50, 0.1, 2.0


def pick(rng: np.random.Generator, items: Sequence[Item], shares: Sequence[float] | None = None) -> Item:
    return items[rng.choice(len(items), p=None if shares is None else np.divide(shares, sum(shares)))]


def pick_bank(rng: np.random.Generator, banks: Sequence[Bank]) -> Bank:
    return pick(rng, banks, [bank.share for bank in banks])


def pick_stretch(rng: np.random.Generator, bank: Bank, ends_turn: bool) -> Stretch:
    return pick(rng, bank.ends if ends_turn else bank.holds)


def _loud_part(rng: np.random.Generator, clip: Clip) -> Clip:
    """A word as a gate or an echo canceller leaves it, without its soft start and end."""
    power = frame_power(clip.samples)
    loud = np.flatnonzero(power >= power.max() * 10 ** -rng.uniform(1.2, 2.5))
    start, end = max(loud[0] - 1, 0), loud[-1] + 2
    samples = np.pad(clip.samples[start * FRAME_SAMPLES : end * FRAME_SAMPLES], (0, 2 * FRAME_SAMPLES))
    return Clip(samples, np.ones(len(samples) // FRAME_SAMPLES, np.float32), clip.claim)


@dataclass
class Scene:
    """All but `audio` have a value for each 20 ms."""

    frames: int
    audio: Track = field(init=False)
    voice: Track = field(init=False)
    cue: Track = field(init=False)
    cue_weight: Track = field(init=False)
    claim: Track = field(init=False)
    claim_weight: Track = field(init=False)

    def __post_init__(self) -> None:
        self.audio = np.zeros(self.frames * FRAME_SAMPLES, np.float32)
        targets = np.zeros((5, self.frames), np.float32)
        self.voice, self.cue, self.cue_weight, self.claim, self.claim_weight = targets

    def lay(self, clip: Clip, start: float, first: int, last: int, speed: float = 1, gain: float = 1) -> None:
        """Add the clip, from its frame `start`, over the scene's frames `first` to `last`."""
        start -= min(first, 0) * speed
        first, last = max(first, 0), min(last, self.frames)
        if start < 0:
            first, start = first + math.ceil(-start / speed), start % speed
        last = min(last, first + int((len(clip.voice) - start) / speed))
        if last <= first:
            return

        def read(values: NDArray[np.floating], per_frame: int) -> Track:
            count = (last - first) * per_frame
            part = sped_up(values[round(start * per_frame) :][: int(count * speed) + 2], speed)[:count]
            return np.pad(part, (0, count - len(part)))

        audio, voice = gain * read(clip.samples, FRAME_SAMPLES), read(clip.voice, 1)
        audio[:FRAME_SAMPLES] *= _FADE
        audio[-FRAME_SAMPLES:] *= _FADE[::-1]
        self.audio[first * FRAME_SAMPLES : last * FRAME_SAMPLES] += audio
        np.maximum(self.voice[first:last], voice, out=self.voice[first:last])
        if clip.claim is not None:
            spoken = np.convolve(voice > 0.5, np.ones(5))[: self.frames - first] > 0
            weight = np.where(spoken.cumsum() < _CLAIM_FRAMES, 1, _LATER_CLAIM_WEIGHT)
            taught = first + np.flatnonzero(spoken)
            self.claim[taught] = clip.claim
            self.claim_weight[taught] = weight[spoken] * (1 if clip.claim else _BACKCHANNEL_WEIGHT)

    def lay_whole(self, rng: np.random.Generator, clip: Clip, first: int) -> int:
        """Lay a short clip so that its voice begins at the frame `first`. Returns where that voice ends."""
        if rng.random() < 0.4:
            clip = _loud_part(rng, clip)
        speed, spoken = draw_speed(rng), clip.phrases()
        start = first - round(spoken[0, 0] / speed)
        self.lay(clip, 0, start, self.frames, speed, draw_gain(rng))
        return start + round(spoken[-1, 1] / speed)

    def lay_stretch(
        self, rng: np.random.Generator, stretch: Stretch, first: int, pause: int, speed: float
    ) -> None:
        """Lay the end of a stretch so that its pause begins at the frame `pause`.

        Ends and holds are cut off alike, so the silence after them says nothing of the label.
        """
        start = stretch.pause_frame - (pause - first) * speed
        self.lay(stretch.clip, start, first, pause + int(rng.integers(1, 5)), speed, draw_gain(rng))


def draw_speed(rng: np.random.Generator) -> float:
    """Changes pitch and formants too, which makes many voices out of a few."""
    return float(np.exp(rng.uniform(-0.22, 0.22)))


def draw_gain(rng: np.random.Generator) -> float:
    return float(10 ** (rng.normal(0, 3) / 20))


def _lay_pause(rng: np.random.Generator, scene: Scene, bank: Bank, first: int) -> int:
    ends_turn, speed = rng.random() < 0.5, draw_speed(rng)
    stretch = pick_stretch(rng, bank, ends_turn)
    pause = first + int(min(stretch.pause_frame / speed, rng.uniform(50, 175)))
    following = pause + int(rng.integers(18, 60))
    scene.lay_stretch(rng, stretch, first, pause, speed)
    scene.cue_weight[first:pause] = _MID_SPEECH_WEIGHT * bank.trust * scene.voice[first:pause]
    taught = np.arange(len(_CUE_WEIGHTS)) + pause - _CUE_LEAD_FRAMES
    inside = (taught >= first) & (taught < min(following, scene.frames))
    scene.cue[taught[inside]] = ends_turn
    scene.cue_weight[taught[inside]] = _CUE_WEIGHTS[inside] * bank.trust
    return following


def _lay_excerpt(rng: np.random.Generator, scene: Scene, bank: Bank, first: int) -> int:
    """Part of a clip with its own silences and breaths."""
    clip, speed = pick(rng, bank.clips), draw_speed(rng)
    frames = int(min(len(clip.voice) / speed, rng.uniform(100, 400)))
    start = rng.uniform(0, max(len(clip.voice) - frames * speed, 0))
    scene.lay(clip, start, first, first + frames, speed, draw_gain(rng))
    return first + frames


def pick_clip(rng: np.random.Generator, banks: Sequence[Bank]) -> Clip:
    return pick(rng, pick_bank(rng, banks).clips)


def speech_scene(
    rng: np.random.Generator, banks: Sequence[Bank], remarks: Sequence[Bank], frames: int
) -> Scene:
    scene = Scene(frames)
    position = int(rng.integers(40))
    if rng.random() < 0.06:  # a meeting of people who overlap
        for _ in range(3):
            _lay_excerpt(rng, scene, pick_bank(rng, banks), int(rng.integers(frames)))
        scene.claim_weight[:] = 0
        return scene
    while position < frames:
        bank = pick_bank(rng, banks)
        if remarks and rng.random() < 0.4:
            position = scene.lay_whole(rng, pick_clip(rng, remarks), position + 8) + int(rng.integers(70))
        elif bank.labelled and rng.random() < 0.8:
            position = _lay_pause(rng, scene, bank, position)
        else:
            position = _lay_excerpt(rng, scene, bank, position) + int(rng.integers(40))
        if rng.random() < 0.1:
            position += int(rng.integers(250))
    return scene
