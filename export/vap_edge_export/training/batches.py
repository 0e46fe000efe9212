"""Batches made in worker processes. Each depends only on the seed and its index, so runs can resume."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from vap_edge.labels.annotations import bridge
from vap_edge.labels.pauses import find_pauses
from vap_edge.model import objective
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge_export.network.lite import HOP_SAMPLES
from vap_edge_export.network.model import Tensors
from vap_edge_export.training.acoustics import draw_nobody, draw_noise, draw_room
from vap_edge_export.training.corpus import Corpus
from vap_edge_export.training.dialogues import Activity, call_timing, dialogue
from vap_edge_export.training.scenes import Scene, draw_speed, pick, speech_scene
from vap_edge_export.training.speech import FRAME_SAMPLES, Track

Example = dict[str, NDArray[np.generic]]
Draw = Callable[[np.random.Generator, Corpus], Example]

_SPEECH_FRAMES = 462  # with a second for the room, a quick size for the FFT
_DIALOGUE_FRAMES = 1230
_LINGER = np.linspace(1, 0, 75) * 0.25 / 37.5
PER_HOP = HOP_SAMPLES // FRAME_SAMPLES
AT_HOP_ENDS = slice(PER_HOP - 1, None, PER_HOP)


def _sound(rng: np.random.Generator, corpus: Corpus, scene: Scene, noise: Track) -> Example:
    # Half precision, since passing batches between processes is the slowest part of a step on a GPU.
    speech = scene.audio.astype(np.float16)
    return {"speech": speech, "noise": noise.astype(np.float16), "room": draw_room(rng, corpus)}


def draw_speech(rng: np.random.Generator, corpus: Corpus) -> Example:
    banks, samples = list(corpus.banks.values()), _SPEECH_FRAMES * FRAME_SAMPLES
    scene = speech_scene(rng, banks, corpus.backchannels + corpus.claims, _SPEECH_FRAMES)
    noise, bystander = draw_noise(rng, corpus, samples), Scene(_SPEECH_FRAMES)
    if rng.random() < 0.15:
        gain = 10 ** (-rng.uniform(15, 30) / 20)
        bystander.lay(pick(rng, corpus.banks["read"].clips), 0, 0, _SPEECH_FRAMES, draw_speed(rng), gain)
    # A pause just after speech is more likely part of it than a long silence is. The target says so, while
    # staying well under any threshold for speech.
    lingering = np.convolve(scene.voice, _LINGER)[: scene.frames].astype(np.float32)
    targets = {name: getattr(scene, name) for name in ("cue", "cue_weight", "claim", "claim_weight")}
    targets |= {"voice": np.maximum(scene.voice, lingering), "bystander": bystander.voice}
    return (
        _sound(rng, corpus, scene, noise + bystander.audio)
        | {"nobody": draw_nobody(rng, corpus, samples).astype(np.float16)}
        | {name: target[AT_HOP_ENDS] for name, target in targets.items()}
    )


def _timing(rng: np.random.Generator, activity: Activity) -> Example:
    """Who speaks at each hop, and the state that follows it. The last two seconds have no state."""
    heard = activity.copy()
    if rng.random() < 0.4:  # an agent that reports itself as speaking through its own pauses
        heard[:, 1] = bridge(heard[:, 1], 25)
    # In each of the user's pauses: whether it ends the turn. It is marked until someone speaks.
    ends_turn, paused = np.zeros((2, len(activity)), np.float32)
    for pause in find_pauses(activity):
        if pause.end_s < np.inf:
            start, end = round(pause.start_s * LABEL_RATE_HZ), round(pause.end_s * LABEL_RATE_HZ)
            ends_turn[start:end], paused[start:end] = pause.ends_turn, activity[start:end, 1].cumsum() == 0
    return {
        "ends_turn": ends_turn[AT_HOP_ENDS],
        "paused": paused[AT_HOP_ENDS],
        "activity": heard[AT_HOP_ENDS].astype(np.float32),
        "state": objective.labels(activity)[AT_HOP_ENDS],
    }


def draw_dialogue(rng: np.random.Generator, corpus: Corpus) -> Example:
    scene, activity = dialogue(rng, corpus, _DIALOGUE_FRAMES)
    return _sound(rng, corpus, scene, draw_noise(rng, corpus, len(scene.audio))) | _timing(rng, activity)


def draw_timing(rng: np.random.Generator, corpus: Corpus) -> Example:
    return _timing(rng, call_timing(rng, corpus, _DIALOGUE_FRAMES))


@dataclass
class Batches(Dataset[Tensors]):
    corpus: Corpus
    draw: Draw
    size: int
    seed: tuple[int, int]
    device: torch.device

    def __getitem__(self, index: int) -> Tensors:
        rng = np.random.default_rng([*self.seed, index])
        examples = [self.draw(rng, self.corpus) for _ in range(self.size)]
        return {
            name: torch.from_numpy(np.stack([example[name] for example in examples])) for name in examples[0]
        }

    def __call__(self, steps: range) -> Iterator[Tensors]:
        # On a CPU the cores are better spent on the network. Forking shares the corpus without copying it.
        workers = 0 if self.device.type == "cpu" else len(os.sched_getaffinity(0)) - 1
        loader = DataLoader(
            self,
            None,
            sampler=steps,
            pin_memory=bool(workers),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
        for step, batch in zip(steps, loader, strict=True):
            torch.manual_seed(hash((*self.seed, step)))
            moved = {name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()}
            yield {
                name: tensor.float() if tensor.is_floating_point() else tensor
                for name, tensor in moved.items()
            }
