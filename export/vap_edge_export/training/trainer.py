"""The stages of training. Each leaves its result in the run's folder, and is skipped if that is there."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import torch
from torch.nn.functional import pad
from tqdm import tqdm

from vap_edge.model.objective import CERTAIN_LOGIT
from vap_edge_export.checkpoints.mimi import load_mimi
from vap_edge_export.network.lite import LOGITS, LiteEncoder
from vap_edge_export.network.mimi import MimiEncoder
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.text import TextNetwork
from vap_edge_export.network.timing import TimingPredictor
from vap_edge_export.training.acoustics import record
from vap_edge_export.training.batches import Batches, Draw, draw_dialogue, draw_speech, draw_timing
from vap_edge_export.training.corpus import Corpus, CorpusLoader
from vap_edge_export.training.loop import fit, save_whole
from vap_edge_export.training.losses import EncoderStudent, hear, predictor_loss
from vap_edge_export.training.probe import fit_head
from vap_edge_export.training.selection import SelectionSet
from vap_edge_export.training.text.fitting import fit_text, read_turns

_PROBE_STEPS = 240
_ENCODER_STEPS = 7500
_DIALOGUE_STEPS = 64
_PREDICTOR_STEPS = 3000
_BATCH = 32
_MIMI_LAYERS = 6  # the last two add nothing on real pauses


@dataclass
class Trainer:
    loader: CorpusLoader
    run: Path
    device: torch.device
    seed: int = 0

    def _scaled(self, count: int) -> int:
        return max(round(count * self.loader.scale), 1)

    @cached_property
    def corpus(self) -> Corpus:
        return self.loader.load()

    @cached_property
    def selection(self) -> SelectionSet:
        return SelectionSet.read(self.loader.data / "speech/pauses.csv")

    def _batches(self, draw: Draw, stage: int, steps: range) -> Iterator[Tensors]:
        return Batches(self.corpus, draw, _BATCH, (self.seed, stage), self.device)(steps)

    def _pass(self, name: str, draw: Draw, stage: int, steps: int) -> Iterator[Tensors]:
        steps = self._scaled(steps)
        yield from tqdm(self._batches(draw, stage, range(steps)), name, steps, mininterval=2)

    def mimi_encoder(self, weights: Path) -> MimiEncoder:
        path = self.run / "mimi-head.pt"
        encoder = MimiEncoder(load_mimi(weights, _MIMI_LAYERS)).to(self.device)
        if not path.exists():
            batches = self._pass(path.stem, draw_speech, 0, _PROBE_STEPS)
            save_whole(fit_head(encoder, batches, self.selection), path)
        encoder.head.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
        return encoder

    def lite_encoder(self, teacher: MimiEncoder | None) -> LiteEncoder:
        torch.manual_seed(self.seed)
        student = EncoderStudent(LiteEncoder()).to(self.device)
        loss, batches = partial(student.loss, teacher=teacher), partial(self._batches, draw_speech, 1)
        fit(student, loss, batches, self._scaled(_ENCODER_STEPS), self.run / "lite-encoder.pt")
        return student.encoder

    def text(self) -> tuple[TextNetwork, list[str]]:
        """The network and its vocabulary. It is small enough for any CPU."""
        turns = read_turns(self.loader.data, self.seed, self.loader.scale)
        return fit_text(turns, self.run / "text.pt", self.seed, self.loader.scale)

    @torch.no_grad()
    def _dialogues(self, voice: LiteEncoder) -> Tensors:
        """Dialogues as the encoder hears them, and half as many of real timing with no audio."""
        pool = []
        for batch in self._pass("dialogues", draw_dialogue, 2, _DIALOGUE_STEPS):
            audio = record(*(batch.pop(name) for name in ("speech", "noise", "room")))
            pool.append(batch | {"user": hear(voice, audio)})
        for batch in self._pass("timing", draw_timing, 3, _DIALOGUE_STEPS // 2):
            voice_logits = (2 * batch["activity"][..., :1] - 1) * CERTAIN_LOGIT
            pool.append(batch | {"user": pad(voice_logits, (0, LOGITS - 1))})
        return {name: torch.cat([batch[name] for batch in pool]) for name in pool[0]}

    def predictor(self, voice: LiteEncoder) -> TimingPredictor:
        """It serves `mimi` too, whose logits are on the same scale."""

        def batches(steps: range) -> Iterator[Tensors]:
            pool = self._dialogues(voice)
            for step in steps:
                torch.manual_seed(hash((self.seed, step)))
                rows = torch.randint(len(pool["state"]), (_BATCH,)).to(self.device)
                yield {name: tensor[rows] for name, tensor in pool.items()}

        torch.manual_seed(self.seed)
        predictor, steps = TimingPredictor().to(self.device), self._scaled(_PREDICTOR_STEPS)
        fit(predictor, partial(predictor_loss, predictor), batches, steps, self.run / "predictor.pt")
        return predictor
