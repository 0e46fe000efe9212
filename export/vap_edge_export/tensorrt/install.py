"""Builds a bundle's engine on this machine, and installs it only if it computes what the model does."""

import hashlib
import logging
import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec

from vap_edge.errors import BackendError, BundleError
from vap_edge.model.backends.tensorrt.backend import TensorRtBackend
from vap_edge.model.backends.tensorrt.cuda import open_gpu
from vap_edge.model.backends.tensorrt.library import import_tensorrt, library
from vap_edge.model.backends.tensorrt.record import EngineRecord, check_target
from vap_edge.model.bundle import (
    ENGINE_FILE,
    ENGINE_RECORD_FILE,
    MANIFEST_FILE,
    REFERENCE_FILE,
    STATE_FILE,
    TIMING_CACHE_FILE,
    Bundle,
)
from vap_edge_export.tensorrt.builder import build_engine
from vap_edge_export.tensorrt.reference import reference_drift

log = logging.getLogger(__name__)


def _save(folder: Path, files: dict[str, bytes]) -> None:
    """Nothing is replaced until all is on the disk: boards lose power, and their disks fill."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".vap-export-") as scratch:
        for name, content in files.items():
            with Path(scratch, name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            # Whoever may read the bundle may read its engine, whatever the umask under sudo.
            shutil.copymode(folder / MANIFEST_FILE, Path(scratch, name))
        for name in files:
            Path(scratch, name).replace(folder / name)


def install_engine(bundle: Bundle) -> EngineRecord:
    """On any failure the bundle stays as it was, with its old engine if it had one."""
    # The quick checks come first, since a build can take minutes.
    check_target(bundle)
    manifest = bundle.manifest
    graph, *_ = (bundle.file(name) for name in (manifest.predictor.file, STATE_FILE, REFERENCE_FILE))
    if not os.access(bundle.folder, os.W_OK):
        raise BundleError(f"cannot write to {bundle.folder}: run this as its owner, or with sudo")
    trt, gpu = import_tensorrt(), open_gpu()

    log.info("building %s (%s) for %s, which can take minutes", manifest.name, manifest.precision, gpu.name)
    cache = bundle.folder / TIMING_CACHE_FILE
    with gpu.current():
        built = build_engine(library(trt), graph.read_bytes(), cache.read_bytes() if cache.exists() else b"")
    log.info("comparing the engine with the bundle's reference outputs")
    with closing(TensorRtBackend(bundle, built.plan)) as backend:
        drift = reference_drift(bundle, backend)
    if drift.share_of_bounds(manifest.precision) > 1:
        remedy = (
            "use the onnxruntime backend" if manifest.precision == "fp32" else "export with --precision fp32"
        )
        raise BackendError(
            f"the engine was not installed, as it disagrees with the model ({drift}): {remedy}, "
            f"and report this for {backend.platform}"
        )
    record = EngineRecord(
        platform=backend.platform,
        sha256=hashlib.sha256(built.plan).hexdigest(),
        graph_sha256=manifest.hashes[manifest.predictor.file],
        drift=str(drift),
    )
    text = msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n"
    _save(
        bundle.folder,
        {TIMING_CACHE_FILE: built.timing_cache, ENGINE_FILE: built.plan, ENGINE_RECORD_FILE: text},
    )
    return record
