"""A whole training run: the recipe's stages, then weights, thresholds and bundles."""

import json
from collections.abc import Iterator
from pathlib import Path

from vap_edge.errors import InputError
from vap_edge_export.checkpoints.mimi import MIMI
from vap_edge_export.exporter import export
from vap_edge_export.network.model import VapNetwork
from vap_edge_export.own_models import assemble, load_own_model, save_weights
from vap_edge_export.training.recipe import Recipe
from vap_edge_export.training.thresholds import calibrate_thresholds


def _claim(recipe: Recipe, with_mimi: bool) -> None:
    """Checkpoints may only be resumed under the settings that made them."""
    recordings = str(recipe.recordings.resolve()) if recipe.recordings else None
    settings = {"seed": recipe.seed, "scale": recipe.scale, "mimi": with_mimi, "recordings": recordings}
    path = recipe.run / "settings.json"
    if any(recipe.run.glob("*.pt")) and path.exists() and json.loads(path.read_text()) != settings:
        raise InputError(
            f"{recipe.run} was begun with {path.read_text()}: repeat those options, or give another -o"
        )
    recipe.run.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


def train(recipe: Recipe, output: Path, with_mimi: bool) -> Iterator[Path]:
    """Yields each bundle's folder once it is written."""
    if not (recipe.data / "speech/pauses.csv").is_file():
        raise InputError(
            f"{recipe.data} has no speech/pauses.csv: docs/training.md lists what training needs"
        )
    _claim(recipe, with_mimi)

    def write(name: str, network: VapNetwork, thresholds: dict[str, float]) -> None:
        save_weights(network, thresholds, output / "weights")
        # Each in the precision at which it is meant to run on a CPU.
        export(load_own_model(name, output / "weights"), output / name, "int8" if name == "mimi" else "fp32")

    teacher = recipe.mimi_encoder(MIMI.download()) if with_mimi else None
    voice = recipe.lite_encoder(teacher)
    for name, mimi in list({"lite": None, "mimi": teacher}.items())[: 1 + with_mimi]:
        network = assemble(voice, recipe.predictor(voice, mimi), mimi)
        # Thresholds are found by running the bundle, and then go into it.
        write(name, network, {})
        write(name, network, calibrate_thresholds(output / name, recipe.data / "speech/pauses.csv"))
        yield output / name
