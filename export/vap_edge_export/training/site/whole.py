"""Trains every layer on real conversations: on what each side did next, and on which pauses ended turns."""

import copy
import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, smooth_l1_loss

from vap_edge.labels.pauses import CALLER_HOLDS_PER_END
from vap_edge.model import objective
from vap_edge_export.network.lite import HOP_SAMPLES, LiteEncoder
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.timing import TimingPredictor
from vap_edge_export.training import sounds
from vap_edge_export.training.batches import AT_HOP_ENDS, PER_HOP, Example
from vap_edge_export.training.loop import fit
from vap_edge_export.training.losses import CUE_TRUST, errors_of, hear, predictor_loss, project, weighted
from vap_edge_export.training.scenes import pick
from vap_edge_export.training.site.cue import CUE
from vap_edge_export.training.site.playing import hop_at
from vap_edge_export.training.site.split import Part

_HOPS, _BATCH = 300, 4
_SOUND_HOPS, _SOUNDS = 60, 3
_PASSES, _FEWEST_STEPS = 3, 60
_RATE = 3e-4
_TAUGHT_HOPS = 3  # up to the one that is scored. After those, the labels tell only of the agent's delay
_KEPT = [0, 2]  # the voice and the claim


class Excerpts:
    """Stretches of the recordings, up to where any held-out part of them begins."""

    def __init__(self, train: Part, test: Part) -> None:
        held_out = {visit.stem: hop_at(pause.start_s) for visit, pause in reversed(test.items)}
        self._visits = train.visits
        self.hops = [
            held_out[visit.stem] - 1 if visit.stem in held_out else len(visit.activity()) // PER_HOP
            for visit in self._visits
        ]
        self.identity = [visit.stem.name for visit in self._visits], self.hops
        # Weighted as real callers' are, which is the scale that the thresholds expect.
        shares = np.array([CALLER_HOLDS_PER_END, 1]) / (CALLER_HOLDS_PER_END + 1)
        self._weights = shares * train.counts.sum() / train.counts

    def draw(self, rng: np.random.Generator) -> Example:
        visit, hops = pick(rng, list(zip(self._visits, self.hops, strict=True)), self.hops)
        first = int(rng.integers(max(hops - _HOPS, 0) + 1))
        length = min(_HOPS, hops - first)
        audio = visit.audio(first * HOP_SAMPLES - int(rng.integers(HOP_SAMPLES // 2)), length * HOP_SAMPLES)
        audio = np.pad(audio * np.float32(10 ** rng.uniform(-0.4, 0.4)), (0, (_HOPS - length) * HOP_SAMPLES))
        activity = visit.activity()[first * PER_HOP : (first + length) * PER_HOP]
        activity = np.pad(activity, ((0, (_HOPS - length) * PER_HOP), (0, 0)))
        ends_turn, paused = np.zeros((2, _HOPS), np.float32)
        for pause in visit.pauses:
            if _TAUGHT_HOPS <= (after := pause.hop + 1 - first) <= length:
                ends_turn[after - _TAUGHT_HOPS : after] = pause.ends_turn
                paused[after - _TAUGHT_HOPS : after] = self._weights[int(pause.ends_turn)]
        return {
            "audio": audio,
            "activity": activity[AT_HOP_ENDS].astype(np.float32),
            "state": objective.labels(activity)[AT_HOP_ENDS],
            "ends_turn": ends_turn,
            "paused": paused,
        }


def _made_sound(rng: np.random.Generator) -> Tensor:
    sound = sounds.synthesise(rng, pick(rng, list(sounds.KINDS)))[: _SOUND_HOPS * HOP_SAMPLES]
    return torch.from_numpy(sound / (np.abs(sound).max() + 1e-9) * 10 ** rng.uniform(-2, -0.2)).float()


class Student(nn.Module):
    def __init__(self, voice: LiteEncoder, predictor: TimingPredictor) -> None:
        super().__init__()
        self.voice, self.predictor = voice, predictor

    def loss(self, batch: Tensors, teacher: "Student") -> Tensor:
        """The starting model is the teacher of whatever the recordings can't teach."""
        user = hear(self.voice, batch["audio"])
        loss = predictor_loss(self.predictor, batch | {"user": user}, real=True)
        log_odds = CUE_TRUST * user[..., CUE] - np.log(CALLER_HOLDS_PER_END)
        loss = loss + 8 * weighted(errors_of(log_odds, batch["ends_turn"]), batch["paused"])

        # A site may have few overlaps and no noises, so its users meet other agents, and made sounds.
        other_agent = batch["activity"][..., 1].roll(1, 0)
        with torch.no_grad():
            taught, taught_sounds = (hear(teacher.voice, batch[name]) for name in ("audio", "sounds"))
            taught_states = project(teacher.predictor, taught, other_agent).softmax(-1)
        for logits, target in ((user, taught), (hear(self.voice, batch["sounds"]), taught_sounds)):
            loss = loss + 20 * smooth_l1_loss(logits[..., _KEPT], target[..., _KEPT])
        states = project(self.predictor, user, other_agent)
        errors = cross_entropy(states.mT, taught_states.mT, reduction="none")
        return loss + 3 * weighted(errors, other_agent * (taught[..., 0] > 0))


def train_whole(
    student: Student, excerpts: Excerpts, cache: Path, device: torch.device, seed: int, scale: float
) -> None:
    def batches(steps: range) -> Iterator[Tensors]:
        for step in steps:
            torch.manual_seed(hash((seed, step)))
            rng = np.random.default_rng([seed, step])
            drawn = [excerpts.draw(rng) for _ in range(_BATCH)]
            batch = {name: torch.from_numpy(np.stack([each[name] for each in drawn])) for name in drawn[0]}
            batch["sounds"] = torch.stack([_made_sound(rng) for _ in range(_SOUNDS)])
            yield {name: tensor.to(device) for name, tensor in batch.items()}

    steps = max(round(scale * max(_PASSES * sum(excerpts.hops) / (_HOPS * _BATCH), _FEWEST_STEPS)), 1)
    # Only a run on the same data is resumed.
    name = hashlib.sha256(repr((excerpts.identity, seed, steps)).encode()).hexdigest()[:12]
    teacher = copy.deepcopy(student.to(device))
    fit(
        student, lambda batch: student.loss(batch, teacher), batches, steps, cache / f"whole-{name}.pt", _RATE
    )
    student.cpu()
