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
from vap_edge_export.quantize import layers
from vap_edge_export.quantize.rounding import round_weights


@pytest.mark.parametrize("name", ["lite", STEREO])
def test_int8_holds_its_bounds_on_other_audio_and_cannot_saturate(name, tmp_path):
    model = load_own_model(name) if name == "lite" else load_case(name, tmp_path)
    export(model, tmp_path / "int8", "int8")
    audio = parity_audio()
    outputs = run_backend(open_backend(load_bundle(tmp_path / "int8")), audio)
    drift = measure_drift(outputs, model.network.score(torch.from_numpy(audio)), "stereo")
    assert 0 < drift.logits <= 0.15
    assert max(drift.probabilities.values()) <= 0.01

    graphs = [onnx.load(path).graph for path in (tmp_path / "int8").glob("*.onnx")]
    weights = [onnx.numpy_helper.to_array(t) for g in graphs for t in g.initializer if t.data_type == t.INT8]
    assert len(weights) >= 10
    for matrix in weights:
        pairs = matrix.astype(int).reshape(-1, 2, matrix.shape[1])
        assert 255 * max(pairs.clip(min=0).sum(1).max(), -pairs.clip(max=0).sum(1).min()) <= 32_767


def test_calibrated_rounding_beats_plain_rounding():
    torch.manual_seed(0)
    x = (torch.randn(4000, 24) @ torch.randn(24, 200)).relu()
    weight = torch.randn(50, 200)
    levels, scale = round_weights(weight, x.T @ x, limit_pairs=True)
    plain = (weight / scale[:, None]).round()
    ours, theirs = ((x @ (each * scale[:, None] - weight).T).norm() for each in (levels, plain))
    assert ours < 0.7 * theirs


def coarsen(monkeypatch, chosen):
    def rounding(weight, correlation, limit_pairs):
        levels, scale = round_weights(weight, correlation, limit_pairs)
        return (levels // 64 * 64 if chosen(weight) else levels), scale

    monkeypatch.setattr(layers, "round_weights", rounding)


AUDIO = torch.from_numpy(parity_audio()[:, :112_000])


def test_a_sensitive_layer_is_left_in_float(monkeypatch, tmp_path):
    coarsen(monkeypatch, lambda weight: weight.shape == (256, 48))
    export(load_own_model("lite"), tmp_path / "int8", "int8", audio=AUDIO)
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
