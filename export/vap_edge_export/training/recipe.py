"""The stages of training. Each leaves its result in the run's folder, and is skipped if that is there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from vap_edge_bench.accuracy.traces import CERTAIN_LOGIT
from vap_edge_export.checkpoints.mimi import load_mimi
from vap_edge_export.network.lite import LiteEncoder
from vap_edge_export.network.mimi import MimiEncoder
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.timing import TimingPredictor, user_logits
from vap_edge_export.training.acoustics import record
from vap_edge_export.training.batches import Batches, Draw, draw_dialogue, draw_speech, draw_timing
from vap_edge_export.training.corpus import Corpus, load_corpus
from vap_edge_export.training.loop import fit, save_whole
from vap_edge_export.training.losses import EncoderStudent, PredictorStudent, hear
from vap_edge_export.training.probe import fit_head, pooled_depths
from vap_edge_export.training.selection import SelectionSet

VOICED_LINES = 6000
_PROBE_STEPS = 320
_ENCODER_STEPS = 4800
_DIALOGUE_STEPS = 320
_PREDICTOR_STEPS = 3000
_BATCH = 32


@dataclass
class Recipe:
    data: Path
    cache: Path
    """Voiced lines and labels, which runs share."""
    run: Path
    device: torch.device
    recordings: Path | None = None
    scale: float = 1.0
    seed: int = 0

    def _scaled(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    @cached_property
    def corpus(self) -> Corpus:
        lines = min(max(self._scaled(VOICED_LINES), 8), VOICED_LINES)
        return load_corpus(self.data, self.cache, lines, self.recordings)

    @cached_property
    def selection(self) -> SelectionSet:
        return SelectionSet.read(self.data / "speech/pauses.csv")

    def _batches(self, draw: Draw, stage: int, steps: range) -> Iterator[Tensors]:
        return Batches(self.corpus, draw, _BATCH, (self.seed, stage), self.device)(steps)

    def _pass(self, name: str, draw: Draw, stage: int, steps: int) -> Iterator[Tensors]:
        steps = self._scaled(steps)
        yield from tqdm(self._batches(draw, stage, range(steps)), name, steps, mininterval=2)

    def mimi_encoder(self, weights: Path) -> MimiEncoder:
        path = self.run / "mimi-head.pt"
        if not path.exists():
            whole = MimiEncoder(load_mimi(weights)).to(self.device)
            save_whole(
                fit_head(whole, self._pass(path.stem, draw_speech, 0, _PROBE_STEPS), self.selection), path
            )
        layers, head = torch.load(path, map_location="cpu", weights_only=True)
        encoder = MimiEncoder(load_mimi(weights, layers))
        encoder.head.load_state_dict(head)
        return encoder.to(self.device)

    def lite_encoder(self, teacher: MimiEncoder | None) -> LiteEncoder:
        torch.manual_seed(self.seed)
        student = EncoderStudent().to(self.device)
        loss, batches = partial(student.loss, teacher=teacher), partial(self._batches, draw_speech, 1)
        fit(student, loss, batches, self._scaled(_ENCODER_STEPS), self.run / "lite-encoder.pt")
        return student.encoder

    @torch.no_grad()
    def _dialogues(self, listen: Callable[[Tensor], Tensor]) -> Tensors:
        """Dialogues as the encoders hear them, and half as many of real timing with no audio."""
        pool = []
        for batch in self._pass("dialogues", draw_dialogue, 2, _DIALOGUE_STEPS):
            user = listen(record(batch["speech"], batch["noise"], batch["room"]))
            pool.append(
                {"user": user}
                | {name: batch[name] for name in ("activity", "state", "ends_turn", "paused_hops")}
            )
        for batch in self._pass("timing", draw_timing, 3, _DIALOGUE_STEPS // 2):
            voice = (2 * batch["activity"][..., 0] - 1) * CERTAIN_LOGIT
            pool.append(batch | {"user": torch.stack([voice, torch.zeros_like(voice)], -1)})
        return {name: torch.cat([batch[name] for batch in pool]) for name in pool[0]}

    def predictor(self, voice: LiteEncoder, mimi: MimiEncoder | None) -> TimingPredictor:
        def listen(audio: Tensor) -> Tensor:
            second = mimi.head.linear(pooled_depths(mimi, audio, -1)[:, :, 0]) if mimi else None
            return user_logits(hear(voice, audio), second)

        def batches(steps: range) -> Iterator[Tensors]:
            pool = self._dialogues(listen)
            for step in steps:
                torch.manual_seed(hash((self.seed, step)))
                rows = torch.randint(len(pool["state"]), (4 * _BATCH,)).to(self.device)
                yield {name: tensor[rows] for name, tensor in pool.items()}

        torch.manual_seed(self.seed)
        student = PredictorStudent().to(self.device)
        path = self.run / f"{'mimi' if mimi else 'lite'}-predictor.pt"
        fit(student, student.loss, batches, self._scaled(_PREDICTOR_STEPS), path)
        return student.predictor
