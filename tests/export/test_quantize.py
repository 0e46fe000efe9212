import functools
import os
import platform
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from tests.support.checkpoints import STEREO, load_case, parity_audio
from vap_edge.errors import BundleError
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import load_bundle
from vap_edge.model.drift import measure_drift, run_backend
from vap_edge_export.exporter import export
from vap_edge_export.own_models import load_own_model
from vap_edge_export.quantize import layers, selection
from vap_edge_export.quantize.rounding import round_weights
from vap_edge_export.tensorrt.reference import reference_drift

AUDIO = torch.from_numpy(parity_audio()[:, :112_000])


@pytest.fixture(scope="module")
def int8(tmp_path_factory):
    """A model, the folder of its INT8 bundle and the drift that the export found. Each is exported once."""

    @functools.cache
    def exported(name, target):
        folder = tmp_path_factory.mktemp("int8")
        model = load_own_model(name) if name == "lite" else load_case(name, folder)
        return model, folder / "int8", export(model, folder / "int8", "int8", target)

    return exported


@pytest.mark.parametrize("target", ["cpu", "tensorrt"])
def test_lite_passes_in_int8_with_a_margin_of_30_percent(int8, target):
    _, folder, drift = int8("lite", target)
    assert 0 < drift.share_of_bounds("int8") <= 0.7
    if target == "tensorrt":
        bundle = load_bundle(folder)
        assert reference_drift(bundle, open_backend(bundle)).share_of_bounds("int8") <= 0.7


@pytest.mark.parametrize("name", ["lite", STEREO])
def test_int8_holds_its_bounds_on_other_audio(int8, name):
    model, folder, _ = int8(name, "cpu")
    audio = parity_audio()
    outputs = run_backend(open_backend(load_bundle(folder)), audio)
    drift = measure_drift(outputs, model.network.score(torch.from_numpy(audio)), "stereo")
    assert 0 < drift.logits <= 0.15
    assert max(drift.probabilities.values()) <= 0.01


@pytest.mark.parametrize(("name", "target"), [("lite", "cpu"), ("lite", "tensorrt"), (STEREO, "cpu")])
def test_int8_cannot_saturate(int8, name, target):
    graphs = [onnx.load(path).graph for path in int8(name, target)[1].glob("*.onnx")]
    weights = [onnx.numpy_helper.to_array(t) for g in graphs for t in g.initializer if t.data_type == t.INT8]
    assert len(weights) >= 10
    for matrix in weights:
        pairs = matrix.astype(int).reshape(-1, 2, matrix.shape[1])
        assert 255 * max(pairs.clip(min=0).sum(1).max(), -pairs.clip(max=0).sum(1).min()) <= 32_767


RUN_BUNDLES = """
import pathlib, sys, numpy
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import load_bundle
from vap_edge.model.drift import run_backend
assert not numpy._core._multiarray_umath.__cpu_features__["AVX512VNNI"]
audio, *folders = map(pathlib.Path, sys.argv[1:])
for folder in folders:
    outputs = run_backend(open_backend(load_bundle(folder)), numpy.load(audio))
    numpy.savez(audio.with_name(folder.parent.name), **outputs)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 has kernels that can saturate")
def test_int8_gives_the_same_without_vnni(int8, tmp_path):
    """Valgrind's processor has AVX2 at most."""
    folders = [int8("lite", target)[1] for target in ("cpu", "tensorrt")]
    np.save(tmp_path / "audio.npy", AUDIO.numpy())
    python = ["valgrind", "--quiet", "--tool=none", sys.executable]
    env = os.environ | {"LD_PRELOAD": ""}  # that of `make test-without-vnni` can't work under Valgrind
    subprocess.run([*python, "-c", RUN_BUNDLES, tmp_path / "audio.npy", *folders], env=env, check=True)
    reference = load_own_model("lite").network.score(AUDIO)
    for folder in folders:
        here = run_backend(open_backend(load_bundle(folder)), AUDIO.numpy())
        there = dict(np.load(tmp_path / f"{folder.parent.name}.npz"))
        # One rounding that falls the other way changes those that follow, but not their size.
        errors = [measure_drift(outputs, reference, "stereo").logits for outputs in (here, there)]
        assert errors[1] == pytest.approx(errors[0], rel=0.25)


def test_calibrated_rounding_beats_plain_rounding():
    torch.manual_seed(0)
    x = (torch.randn(4000, 24) @ torch.randn(24, 200)).relu()
    weight = torch.randn(50, 200)
    levels, scale = round_weights(weight, x.T @ x)
    plain = (weight / scale[:, None]).round()
    ours, theirs = ((x @ (each * scale[:, None] - weight).T).norm() for each in (levels, plain))
    assert ours < 0.7 * theirs


def coarsen(monkeypatch, chosen):
    def rounding(weight, correlation):
        levels, scale = round_weights(weight, correlation)
        return (levels // 64 * 64 if chosen(weight) else levels), scale

    monkeypatch.setattr(layers, "round_weights", rounding)


def test_a_sensitive_layer_is_left_in_float(monkeypatch, tmp_path):
    coarsen(monkeypatch, lambda weight: weight.shape == (256, 48))
    export(load_own_model("lite"), tmp_path / "int8", "int8", audio=AUDIO)
    assert load_bundle(tmp_path / "int8").manifest.provenance["left_in_float"].startswith("predictor.head.1")


def test_more_stays_in_float_when_the_graph_itself_misses_the_margin(monkeypatch, tmp_path):
    """Torch, which only imitates the graph, is made to find every choice good."""
    coarsen(monkeypatch, lambda weight: weight.shape == (256, 48))
    monkeypatch.setattr(selection, "AIM", float("inf"))
    drift = export(load_own_model("lite"), tmp_path / "int8", "int8", audio=AUDIO)
    assert drift.share_of_bounds("int8") <= 0.7
    assert load_bundle(tmp_path / "int8").manifest.provenance["left_in_float"].startswith("predictor.head.1")


def test_an_export_out_of_bounds_is_refused_and_the_old_bundle_kept(monkeypatch, tmp_path):
    model = load_own_model("lite")
    export(model, tmp_path / "bundle", audio=AUDIO)
    coarsen(monkeypatch, lambda weight: True)
    with pytest.raises(BundleError, match="drifts too far"):
        export(model, tmp_path / "bundle", "int8", audio=AUDIO)
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
    assert load_bundle(tmp_path / "bundle").manifest.precision == "fp32"


def test_outputs_that_are_not_numbers_are_out_of_bounds():
    reference = load_own_model("lite").network.score(AUDIO)
    broken = reference | {"vad": np.full_like(reference["vad"], np.nan)}
    assert measure_drift(reference, reference, "stereo").share_of_bounds("fp32") == 0
    assert measure_drift(broken, reference, "stereo").share_of_bounds("int8") > 1
