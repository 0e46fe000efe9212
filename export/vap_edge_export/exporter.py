"""Turns a network into a checked bundle."""

import copy
import logging
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE
from vap_edge.errors import BundleError, InputError
from vap_edge.model.backends import Buffers, open_backend
from vap_edge.model.bundle import (
    ENGINE_FILES,
    MANIFEST_FILE,
    STATE_FILE,
    Bundle,
    Manifest,
    Precision,
    Target,
    load_bundle,
    sha256,
)
from vap_edge.model.drift import Drift, measure_drift, run_backend
from vap_edge_export.graphs import GraphWriter
from vap_edge_export.network.model import SAMPLE_RATE, VapNetwork
from vap_edge_export.quantize.selection import AIM, reductions
from vap_edge_export.tensorrt.reference import reference_drift, write_reference

MIN_CALIBRATION_S, MAX_CALIBRATION_S = 5, 120

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    """A network with what its manifest says about it."""

    name: str
    network: VapNetwork
    licence: str
    provenance: dict[str, str]
    thresholds: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        spec = self.network.spec
        hz = SAMPLE_RATE / spec.hop_samples
        return f"{self.name}: {spec.head}, {hz:g} Hz, {spec.context_s:g} s of context"


def calibration_audio(paths: Sequence[Path]) -> Tensor:
    """[2, samples]: an equal share of each file, or the built-in dialogue. One channel is the user alone."""
    clips = []
    for path in paths or [DIALOGUE]:
        clip = read_audio(path, SAMPLE_RATE)[: MAX_CALIBRATION_S * SAMPLE_RATE // max(len(paths), 1)]
        if clip.shape[1] > 2:
            raise InputError(
                f"{path} has {clip.shape[1]} channels: calibration takes [user] or [user, agent]"
            )
        clips.append(np.pad(clip, ((0, 0), (0, 2 - clip.shape[1]))))
    audio = np.concatenate(clips)
    if len(audio) < MIN_CALIBRATION_S * SAMPLE_RATE or audio.std(axis=0).max() < 1e-4:
        raise InputError(
            f"the calibration audio is too short or silent: give {MIN_CALIBRATION_S} s of speech or more"
        )
    return torch.from_numpy(audio.T.copy())


def check_destination(folder: Path) -> None:
    """A new bundle may replace an old one, but nothing else."""
    if not folder.exists():
        return
    ours: set[str] = set()
    if (folder / MANIFEST_FILE).is_file():
        ours = {MANIFEST_FILE, *ENGINE_FILES, *load_bundle(folder).manifest.hashes}
    if not folder.is_dir() or any(path.name not in ours for path in folder.iterdir()):
        raise InputError(f"{folder} holds something other than a bundle: give -o a new or empty folder")


def _write(model: Model, network: VapNetwork, folder: Path, precision: Precision, target: Target) -> Manifest:
    log.info("writing the graphs")
    writer = GraphWriter(network, folder, target)
    encoders, predictor = writer.write()
    # A tensor that starts with one value throughout is stored as that value.
    initial = {
        name: value.unique() if len(value.unique()) == 1 else value for name, value in writer.initial.items()
    }
    np.savez_compressed(folder / STATE_FILE, **{name: value.numpy() for name, value in initial.items()})  # type: ignore[arg-type]
    spec = network.spec
    if target == "tensorrt":
        log.info("running torch on the recording that will check the engine")
        write_reference(
            folder, SAMPLE_RATE, spec.context_s, lambda audio: model.network.score(torch.from_numpy(audio))
        )
    return Manifest(
        name=model.name,
        head=spec.head,
        sample_rate=SAMPLE_RATE,
        block_samples=spec.block_samples if encoders else spec.hop_samples,
        hop_samples=spec.hop_samples,
        context_s=spec.context_s,
        precision=precision,
        target=target,
        encoders=encoders,
        predictor=predictor,
        thresholds=model.thresholds,
        hashes={path.name: sha256(path) for path in sorted(folder.iterdir())},
        provenance=model.provenance | {"exported_by": f"vap-edge {version('vap-edge')}"},
        licence=model.licence,
    )


def _with_ordinary_speech(audio: Tensor) -> Tensor:
    """TensorRT's INT8 ranges are fixed, so those from a quiet recording alone would clip a louder visitor."""
    dialogue = calibration_audio([])
    return audio if torch.equal(audio, dialogue) else torch.cat([audio, dialogue], 1)


def _refuse_beyond_bounds(drift: Drift, precision: Precision) -> None:
    if drift.share_of_bounds(precision) > 1:
        remedy = (
            "report this" if precision == "fp32" else "use --precision fp32, or other --calibration audio"
        )
        raise BundleError(
            f"the {precision} export is refused, as it drifts too far from torch ({drift}): {remedy}"
        )


def _worst_drift(bundle: Bundle, audio: Tensor, reference: Buffers) -> Drift:
    manifest = bundle.manifest
    log.info("comparing the graphs with torch")
    with closing(open_backend(bundle)) as backend:
        drifts = [measure_drift(run_backend(backend, audio.numpy()), reference, manifest.head)]
        if manifest.target == "tensorrt":
            # The check that the engine will face: better to fail it here than on the board.
            drifts.append(reference_drift(bundle, backend))
    return max(drifts, key=lambda drift: drift.share_of_bounds(manifest.precision))


def _empty(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for path in list(folder.iterdir()):
        path.unlink()


def export(
    model: Model,
    folder: Path,
    precision: Precision = "fp32",
    target: Target = "cpu",
    audio: Tensor | None = None,
) -> Drift:
    """Write the bundle if it agrees with torch on `audio`, and otherwise leave `folder` as it was."""
    check_destination(folder)
    audio = calibration_audio([]) if audio is None else audio
    log.info("running torch on %.0f s of audio", audio.shape[1] / SAMPLE_RATE)
    reference = model.network.score(audio)
    network = copy.deepcopy(model.network)
    heard = _with_ordinary_speech(audio) if (target, precision) == ("tensorrt", "int8") else audio
    choices: Iterable[list[str]] = (
        [[]] if precision == "fp32" else reductions(network, precision, target, heard)
    )

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".vap-export-") as scratch:
        draft = Path(scratch)
        for in_float in choices:
            _empty(draft)
            # A copy, since tracing may swap layers for faster ones, and the next choice needs the same.
            manifest = _write(model, copy.deepcopy(network), draft, precision, target)
            drift = _worst_drift(Bundle(draft, manifest), audio, reference)
            notes = {} if precision == "fp32" else {"left_in_float": ", ".join(in_float) or "none"}
            if drift.share_of_bounds(precision) <= AIM:
                break
        _refuse_beyond_bounds(drift, precision)
        manifest = msgspec.structs.replace(
            manifest, provenance=manifest.provenance | notes | {"drift": str(drift)}
        )
        (draft / MANIFEST_FILE).write_bytes(
            msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n"
        )
        _empty(folder)
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)
    return drift
