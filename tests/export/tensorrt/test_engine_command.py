"""`vap-export build --target tensorrt`, then `vap-export engine`, then the result in use."""

import json
import shutil
from contextlib import closing

import msgspec
import numpy as np
import pytest
import torch

from tests.support import gpu
from tests.support.checkpoints import load_case
from tests.support.commands import assert_refused, run
from tests.support.gpu import tensorrt
from vap_edge.errors import BackendError, BundleError
from vap_edge.model.backends import open_backend
from vap_edge.model.bundle import ENGINE_FILES, REFERENCE_FILE, load_bundle
from vap_edge_bench.latency.report import Report, meets_deadline, table
from vap_edge_export.exporter import calibration_audio, export
from vap_edge_export.own_models import load_own_model
from vap_edge_export.tensorrt.install import install_engine
from vap_edge_export.tensorrt.reference import reference_drift


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lite")
    export(load_own_model("lite"), folder, "fp32", "tensorrt")
    return folder


@pytest.fixture
def folder(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "lite")


@pytest.fixture
def install(folder, monkeypatch):
    gpu.use(gpu.SIMULATED, monkeypatch)
    return lambda: install_engine(load_bundle(folder))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("rig", gpu.RIGS)
@pytest.mark.parametrize(
    ("case", "precision"),
    [
        ("lite", "fp16"),
        ("lite", "int8"),
        ("maai_vap_20hz_2500msec", "fp32"),
        ("maai_vap_5hz_3000msec", "fp16"),
    ],
)
def test_an_installed_engine_is_within_the_drift_bounds(rig, case, precision, tmp_path, monkeypatch):
    gpu.use(rig, monkeypatch)
    model = load_own_model(case) if case == "lite" else load_case(case, tmp_path)
    export(model, tmp_path / "out", precision, "tensorrt", calibration_audio([])[:, :96_000])
    bundle = load_bundle(tmp_path / "out")
    install_engine(bundle)
    with closing(open_backend(bundle, "tensorrt")) as backend:
        assert reference_drift(bundle, backend).share_of_bounds(precision) <= 1


@pytest.mark.parametrize("rig", gpu.STAND_INS)
def test_the_commands_run_without_torch_or_onnx_runtime(rig, folder, tmp_path, monkeypatch):
    gpu.use(rig, monkeypatch)
    (tmp_path / "nvpmodel").write_text("#!/bin/sh\necho 'NV Power Mode: MAXN_SUPER'\necho 2\n")
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    result = run("vap_edge_export", "engine", folder, env=gpu.environment(rig), umask=0o077)
    assert "TensorRT 10.3.0" in result.stdout, result.stderr
    assert {(folder / name).stat().st_mode for name in ENGINE_FILES} == {
        (folder / "manifest.json").stat().st_mode
    }

    options = "--backend", "tensorrt", "--seconds", "1", "--json"
    result = run("vap_edge_bench", "--model", folder, *options, env=gpu.environment(rig))
    assert result.returncode == 0, result.stderr
    report = msgspec.convert(json.loads(result.stdout), Report)
    assert (report.backend, report.power_mode, report.gpu.cuda_graph) == ("tensorrt", "MAXN_SUPER", True)
    assert (report.gpu.bytes_in, report.gpu.bytes_out) == (2 * 640 * 4 + 256, 256 * 4 + 256)
    assert min(report.gpu.compute.p50_ms, report.gpu.copy_in.worst_ms, report.gpu.copy_out.worst_ms) > 0
    for words in ("MAXN_SUPER", "graph replay", "copy out", "PASS" if report.passed else "FAIL"):
        assert words in table(report)
    for missed, hop_s, verdict in ((0, 1e3, True), (1, 1e3, False), (0, 1e-9, False)):
        paced = msgspec.structs.replace(report.paced, missed_deadlines=missed)
        assert meets_deadline(paced, report.service, hop_s) is verdict


def test_the_reference_outlasts_two_contexts_and_holds_no_calibration_audio(folder, tmp_path):
    export(
        load_own_model("lite"),
        tmp_path / "other",
        "int8",
        "tensorrt",
        0.05 * torch.flip(calibration_audio([]), [0]),
    )
    ours, other = (np.load(home / REFERENCE_FILE) for home in (folder, tmp_path / "other"))
    manifest = load_bundle(folder).manifest
    assert len(ours["logits"]) * manifest.hop_s > 2 * manifest.context_s
    np.testing.assert_array_equal(ours["audio"], other["audio"])


def test_the_build_is_strongly_typed_and_reuses_only_a_sound_timing_cache(install, folder):
    install()
    install()
    (folder / "timing.cache").write_bytes(b"damaged")
    install()
    assert [config._cache._warm for _, config in tensorrt._builds] == [False, True, False]
    network, config = tensorrt._builds[0]
    assert network._flags == 1 << tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
    assert (config._flags, config.max_aux_streams) == (set(), 0)


@pytest.mark.parametrize("fault", ["scaled", "nan", "infinite", "forgetful", "late"])
def test_an_engine_that_disagrees_is_not_installed(install, folder, monkeypatch, fault):
    install()
    before, manifest, runs = contents(folder), load_bundle(folder).manifest, []

    def tamper(tensors):
        runs.append(None)
        if fault == "forgetful":
            tensors[manifest.predictor.state[-1].next_name][...] = 0
        elif fault != "late" or len(runs) * manifest.hop_s > 1.5 * manifest.context_s:
            tensors["logits"] *= {"nan": np.nan, "infinite": np.inf}.get(fault, 1.01)

    monkeypatch.setattr(tensorrt, "_tamper", tamper)
    with pytest.raises(BackendError, match="not installed, as it disagrees"):
        install()
    assert contents(folder) == before


@pytest.mark.parametrize(
    "call",
    [
        *("Builder", "create_network", "parse", "create_builder_config", "create_timing_cache"),
        *("set_timing_cache", "build_serialized_network", "serialize", "deserialize_cuda_engine"),
    ],
)
def test_a_failed_build_gives_its_reason_and_changes_nothing(install, folder, call):
    before = contents(folder)
    tensorrt._failing.add(call)
    with pytest.raises(
        BackendError, match="operator is unknown" if call == "parse" else f"{call} was made to"
    ):
        install()
    assert contents(folder) == before


@pytest.mark.parametrize("file", ["model.onnx", "state.npz", REFERENCE_FILE])
def test_a_damaged_bundle_is_refused_before_the_build(install, folder, file):
    (folder / file).write_bytes(b"")
    with pytest.raises(BundleError, match=f"damaged.*{file}"):
        install()
    assert not tensorrt._builds


def test_exporting_again_removes_the_old_engine(install, folder):
    install()
    export(load_own_model("lite"), folder, "fp16", "tensorrt")
    assert not contents(folder).keys() & set(ENGINE_FILES)


@pytest.mark.parametrize(("bundle", "words"), [("lite", "--target tensorrt"), ("nowhere", "no model")])
def test_a_mistake_gets_one_line(bundle, words):
    assert_refused(run("vap_edge_export", "engine", bundle), words)
