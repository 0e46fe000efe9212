"""A whole training run: the trainer's stages, then weights, thresholds and bundles."""

import json
from collections.abc import Iterator
from pathlib import Path

from vap_edge.errors import InputError
from vap_edge_export.checkpoints.mimi import MIMI
from vap_edge_export.exporter import export
from vap_edge_export.network.model import VapNetwork
from vap_edge_export.own_models import assemble, load_own_model, save_weights
from vap_edge_export.training.text.export import write_text_model
from vap_edge_export.training.thresholds import calibrate_thresholds
from vap_edge_export.training.trainer import Trainer


def _check_resumable(trainer: Trainer, with_mimi: bool) -> None:
    """Checkpoints may only be resumed under the settings that made them."""
    loader = trainer.loader
    settings: dict[str, object] = {"seed": trainer.seed, "scale": loader.scale, "mimi": with_mimi}
    for name, folder in (("recordings", loader.recordings), ("extras", loader.extras)):
        settings[name] = folder and str(folder.resolve())
    path = trainer.run / "settings.json"
    if any(trainer.run.glob("*.pt")) and path.exists() and json.loads(path.read_text()) != settings:
        raise InputError(
            f"{trainer.run} was begun with {path.read_text()}: repeat those options with the release that "
            "began it, or give another -o"
        )
    trainer.run.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


def write_model(network: VapNetwork, name: str, data: Path, output: Path) -> Path:
    """Thresholds are found by running the bundle on real pauses, and then go into it."""

    def write(thresholds: dict[str, float]) -> None:
        save_weights(network, thresholds, output / "weights")
        # Each in the precision at which it is meant to run on a CPU.
        export(load_own_model(name, output / "weights"), output / name, "int8" if name == "mimi" else "fp32")

    write({})
    write(calibrate_thresholds(output / name, data))
    return output / name


def train(trainer: Trainer, output: Path, with_mimi: bool, text_only: bool = False) -> Iterator[Path]:
    """Yields the text model's file and each bundle's folder, once it is written."""
    data = trainer.loader.data
    needed = "switchboard/train.words.tsv.xz" if text_only else "speech/pauses.csv"
    if not (data / needed).is_file():
        raise InputError(f"{data} has no {needed}: docs/training.md lists what training needs")
    _check_resumable(trainer, with_mimi)
    yield write_text_model(*trainer.text(), output / "text.onnx")
    if text_only:
        return
    teacher = trainer.mimi_encoder(MIMI.download()) if with_mimi else None
    voice = trainer.lite_encoder(teacher)
    predictor = trainer.predictor(voice)
    yield write_model(assemble(voice, predictor), "lite", data, output)
    if teacher:
        yield write_model(assemble(voice, predictor, teacher), "mimi", data, output)
