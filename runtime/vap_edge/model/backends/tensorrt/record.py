"""A bundle's engine file, and the record of what it was built from and for."""

import hashlib
import platform
import shlex
from typing import Any, Literal

import msgspec

from vap_edge.errors import BundleError
from vap_edge.model.backends.tensorrt.cuda import Gpu
from vap_edge.model.bundle import ENGINE_FILE, ENGINE_RECORD_FILE, Bundle


class Platform(msgspec.Struct, frozen=True, kw_only=True):
    """An engine works only where all of these are as they were when it was built."""

    gpu: str
    compute_capability: str
    tensorrt: str
    machine: str

    @classmethod
    def of(cls, gpu: Gpu, trt: Any) -> "Platform":
        return cls(
            gpu=gpu.name,
            compute_capability=gpu.capability,
            tensorrt=trt.__version__,
            machine=platform.machine(),
        )

    def __str__(self) -> str:
        return f"TensorRT {self.tensorrt} on {self.gpu} (SM {self.compute_capability}, {self.machine})"


class EngineRecord(msgspec.Struct, frozen=True, kw_only=True):
    format_version: Literal[1] = 1
    platform: Platform
    sha256: str
    graph_sha256: str
    drift: str
    """From the bundle's reference outputs, as measured before the engine was installed."""


def rebuild_advice(bundle: Bundle) -> str:
    return f"on this machine, run: vap-export engine {shlex.quote(str(bundle.folder))}"


def check_target(bundle: Bundle) -> None:
    manifest = bundle.manifest
    if manifest.target != "tensorrt":
        raise BundleError(
            f"the model '{manifest.name}' was exported for the CPU: use the onnxruntime backend, or export "
            "it with --target tensorrt and run vap-export engine on the result"
        )
    if manifest.encoders:
        raise bundle.damaged("it has more than the one graph that an engine runs")


def read_engine(bundle: Bundle) -> tuple[bytes, EngineRecord]:
    """An engine is executable code, so only the very bytes that were checked are returned."""
    try:
        text = (bundle.folder / ENGINE_RECORD_FILE).read_text(encoding="utf-8-sig")
        record = msgspec.json.decode(text, type=EngineRecord)
        plan = (bundle.folder / ENGINE_FILE).read_bytes()
    except FileNotFoundError:
        problem = "no engine"
    except (UnicodeDecodeError, msgspec.DecodeError) as error:
        problem = f"an unreadable {ENGINE_RECORD_FILE} ({error})"
    except OSError as error:
        raise BundleError(
            f"cannot read {error.filename} ({error.strerror}): check its permissions"
        ) from error
    else:
        if hashlib.sha256(plan).hexdigest() != record.sha256:
            problem = "an engine that does not match its hash"
        elif record.graph_sha256 != bundle.manifest.hashes.get(bundle.manifest.predictor.file):
            problem = "an engine that was built from another graph"
        else:
            return plan, record
    raise BundleError(f"the bundle {bundle.folder} has {problem}: {rebuild_advice(bundle)}")
