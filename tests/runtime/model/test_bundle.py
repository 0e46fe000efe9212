import json
import shutil

import numpy as np
import pytest

from tests.support.speech import one_turn
from vap_edge import Pipeline
from vap_edge.errors import BundleError
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import BUILT_IN, load_bundle
from vap_edge.model.drift import run_backend


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(BUILT_IN / "lite", tmp_path / "copy")


def edit(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_installed_bundles_are_found_by_name(copy, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    installed = shutil.copytree(copy, tmp_path / "vap-edge/models/mine")
    assert load_bundle("mine").folder == installed
    with pytest.raises(BundleError, match=r"no model 'yours'.*lite, mine"):
        load_bundle("yours")


@pytest.mark.parametrize("name", ["voice.onnx", "predictor.onnx", "state.npz", "manifest.json"])
@pytest.mark.parametrize("keep", [0, 0.5, None])
def test_a_damaged_file_is_named(copy, name, keep):
    data = (copy / name).read_bytes()
    (copy / name).unlink()
    if keep is not None:
        (copy / name).write_bytes(data[: int(len(data) * keep)])
    with pytest.raises(BundleError, match=name):
        Pipeline(copy)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.update(format_version=2, head="new"), "version 2.*upgrade"),
        (lambda m: m.pop("sample_rate"), "sample_rate"),
        (lambda m: m.update(hop_samples=1280), "block and hop"),
        (lambda m: m.update(hop_samples=700), "block and hop"),
        (lambda m: m.update(block_samples=320), "block and hop"),
        (lambda m: m.update(head="mono"), "mono"),
        (lambda m: m["encoders"][0].update(channels=[0]), "channels"),
        (lambda m: m["predictor"].update(file="../lite/predictor.onnx"), "file"),
        (lambda m: m["predictor"]["outputs"].update(logits=[1, 16]), "logits"),
        (lambda m: m["predictor"]["state"].pop(), "disagree"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(copy, change, words):
    edit(copy, change)
    with pytest.raises(BundleError, match=words):
        Pipeline(copy)


def test_a_manifest_saved_by_a_windows_editor_opens(copy):
    text = (copy / "manifest.json").read_text()
    (copy / "manifest.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_bundle(copy).manifest == load_bundle("lite").manifest


def test_resting_in_digital_silence_changes_nothing(copy):
    edit(copy, lambda m: m["encoders"][0].update(settle_blocks=None))
    speech = np.concatenate([one_turn(), np.zeros(50_000, np.float32), one_turn()])
    audio = np.stack([speech, 0 * speech])
    resting, working = (run_backend(open_backend(load_bundle(model)), audio) for model in ("lite", copy))
    np.testing.assert_allclose(resting["logits"], working["logits"], rtol=0, atol=1e-4)


def test_mimi_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr("vap_edge.model.bundle.model_folders", lambda: [BUILT_IN])
    with pytest.raises(BundleError, match=f"vap-export build mimi .* -o {tmp_path}/vap-edge/models/mimi"):
        load_bundle("mimi")
