"""A whole fine-tuning run: listen, split, learn, write the bundle, and compare it with the one before."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from vap_edge.errors import InputError
from vap_edge.model.bundle import load_bundle
from vap_edge.words.model import BUILT_IN
from vap_edge_export.exporter import check_destination, export
from vap_edge_export.network.lite import LiteEncoder
from vap_edge_export.network.timing import TimingPredictor
from vap_edge_export.own_models import SHIPPED_WEIGHTS, load_own_model, save_weights
from vap_edge_export.training.site.cue import correct_cue
from vap_edge_export.training.site.listening import listen
from vap_edge_export.training.site.playing import Models
from vap_edge_export.training.site.report import compare_bundles
from vap_edge_export.training.site.sources import find_sources
from vap_edge_export.training.site.split import FEWEST, Part, is_enough, split
from vap_edge_export.training.site.whole import Excerpts, Student, train_whole
from vap_edge_export.training.site.words import compare_texts, correct_text, readable


@dataclass(frozen=True)
class FineTuning:
    recordings: Path
    output: Path
    device: torch.device
    weights: Path | None = None
    """None for those that are shipped."""
    cache: Path | None = None
    """Without one, what was heard is deleted once the run has finished."""
    user: str | None = None
    whole: bool = False
    text_only: bool = False
    seed: int = 0
    scale: float = 1.0

    def run(self) -> Iterator[str]:
        """Yields what there is to tell, as it becomes known."""
        weights, cache = self.weights or SHIPPED_WEIGHTS, self.cache or self.output / ".heard-by-vap-export"
        if weights.resolve() == (self.output / "weights").resolve():
            raise InputError(f"{weights} would be overwritten by what is learnt from it: give another -o")
        check_destination(self.output / "lite")
        sources = find_sources(self.recordings, self.user)
        start = self._starting_models(cache)
        train, test = split(listen(sources, start, cache), self.seed)
        yield f"Learning from {train}.\nHolding out {test}."
        self.output.mkdir(parents=True, exist_ok=True)
        yield from self._words(start.text, train, test)
        if not self.text_only:
            bundle = self._sound(weights, train, test, cache)
            yield f"Wrote {bundle} and {self.output / 'weights'}"
            yield str(compare_bundles(start._replace(bundle=bundle), test))
        if self.cache is None:
            shutil.rmtree(cache)

    def _starting_models(self, cache: Path) -> Models:
        if self.weights is None:
            return Models(load_bundle("lite").folder, BUILT_IN)
        model = load_own_model("lite", self.weights)
        bundle = cache / model.provenance["source_sha256"][:24]
        if not bundle.exists():
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            export(model, bundle)
        text = self.weights.resolve().parent / "text.onnx"
        return Models(bundle, text if text.exists() else BUILT_IN)

    def _words(self, start: Path, train: Part, test: Part) -> Iterator[str]:
        train, test = readable(train, start), readable(test, start)
        if is_enough(train, test):
            path = correct_text(start, train, self.output / "text.onnx")
            yield f"Wrote {path}\n{compare_texts(start, path, test)}"
            return
        holds, ends = train.counts + test.counts
        lack = (
            f"it needs English words before {FEWEST} turn ends and {FEWEST} mid-turn pauses, some of them "
            f"held out, and has those before {ends} and {holds}"
        )
        if self.text_only:
            raise InputError(
                f"the text model can't be tuned, as {lack}: add tapes with transcripts, or labels with words"
            )
        yield f"The text model stays as it is: {lack}."

    def _sound(self, weights: Path, train: Part, test: Part, cache: Path) -> Path:
        model = load_own_model("lite", weights)
        voice, predictor = model.network.encoders["voice"], model.network.predictor
        assert isinstance(voice, LiteEncoder)
        assert isinstance(predictor, TimingPredictor)
        # First even if every layer follows, so that a wrong cue does not pull good features apart.
        correct_cue(voice, train, self.seed)
        if self.whole:
            excerpts = Excerpts(train, test)
            train_whole(Student(voice, predictor), excerpts, cache, self.device, self.seed, self.scale)
        save_weights(model.network, model.thresholds, self.output / "weights")
        export(load_own_model("lite", self.output / "weights"), self.output / "lite")
        return self.output / "lite"
