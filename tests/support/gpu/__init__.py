"""The GPUs that tests run the TensorRT backend on. `RIGS` goes from none at all to the real thing."""

import ctypes
import importlib
import os
import shutil
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

from tests.support.gpu import cuda, tensorrt
from vap_edge.errors import BackendError
from vap_edge.model.backends import open_backend
from vap_edge.model.backends.tensorrt.cuda import _shared_gpu, open_gpu
from vap_edge.model.backends.tensorrt.library import import_tensorrt
from vap_edge.model.bundle import MANIFEST_FILE, REFERENCE_FILE, load_bundle, sha256
from vap_edge.model.drift import run_backend
from vap_edge_export.tensorrt.reference import write_reference

SIMULATED = "simulated"
REAL_CUDA = pytest.param("real CUDA", marks=pytest.mark.gpu)
REAL_TENSORRT = pytest.param("real TensorRT", marks=pytest.mark.gpu)
STAND_INS = [SIMULATED, REAL_CUDA]
RIGS = [*STAND_INS, REAL_TENSORRT]


def use(rig, monkeypatch):
    """Make `tensorrt`, `pycuda` and libcuda those of this rig, or skip the test."""
    monkeypatch.setattr(cuda, "failing", set())
    monkeypatch.setattr(tensorrt, "_failing", set())
    monkeypatch.setattr(tensorrt, "_builds", [])
    if rig != "real TensorRT":
        monkeypatch.setitem(sys.modules, "tensorrt", tensorrt)
    if rig == SIMULATED:
        load = ctypes.CDLL
        monkeypatch.setattr(
            ctypes,
            "CDLL",
            lambda name, *more, **options: (
                cuda.libcuda if name == "libcuda.so.1" else load(name, *more, **options)
            ),
        )
        monkeypatch.setitem(sys.modules, "pycuda.driver", cuda)
        monkeypatch.setattr("vap_edge.model.backends.tensorrt.cuda._shared_gpu", _shared_gpu.__wrapped__)
    else:
        try:
            import_tensorrt(), open_gpu()
        except BackendError as error:
            pytest.skip(f"needs {rig}: {str(error).partition('):')[0]})")
    return importlib.import_module("pycuda.driver")


def environment(rig=SIMULATED):
    """For a command on a stand-in rig, in which importing torch, ONNX or ONNX Runtime is an error."""
    here = Path(__file__).parent
    paths = [str(here / "site"), str(here.parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths), "GPU_RIG": rig}


def edit_manifest(folder, **changes):
    manifest = msgspec.structs.replace(load_bundle(folder).manifest, **changes)
    (folder / MANIFEST_FILE).write_bytes(msgspec.json.encode(manifest))


def retarget(toy_model, folder):
    """A copy of the toy model, as `--target tensorrt` would have written it."""
    bundle = load_bundle(shutil.copytree(toy_model, folder))
    manifest = bundle.manifest
    write_reference(
        folder,
        manifest.sample_rate,
        manifest.context_s,
        lambda audio: run_backend(open_backend(bundle), audio),
    )
    edit_manifest(
        folder, target="tensorrt", hashes=manifest.hashes | {REFERENCE_FILE: sha256(folder / REFERENCE_FILE)}
    )
    return folder


def bursts(hops, hop_samples=640, seed=0):
    """[2, samples] of noise that comes and goes on each channel."""
    random = np.random.default_rng(seed)
    gate = np.repeat(random.random((2, hops)) < 0.5, hop_samples, axis=1)
    return (0.1 * random.standard_normal(gate.shape) * gate).astype(np.float32)
