"""Turn-taking for robots and kiosks."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vap_edge.config import Config, load_config
    from vap_edge.errors import VapEdgeError
    from vap_edge.ipc.async_client import AsyncClient
    from vap_edge.ipc.client import Client, subscribe
    from vap_edge.loudspeaker import Loudspeaker
    from vap_edge.model.model import Model
    from vap_edge.pipeline import Pipeline

__all__ = [
    "AsyncClient",
    "Client",
    "Config",
    "Loudspeaker",
    "Model",
    "Pipeline",
    "VapEdgeError",
    "load_config",
    "subscribe",
]

# ONNX Runtime otherwise stores a device identifier and reports to its maker. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Imported on first use: a socket client, or `--help`, should not wait for NumPy.
_HOMES = {
    "AsyncClient": "ipc.async_client",
    "Client": "ipc.client",
    "Config": "config",
    "Loudspeaker": "loudspeaker",
    "Model": "model.model",
    "Pipeline": "pipeline",
    "VapEdgeError": "errors",
    "load_config": "config",
    "subscribe": "ipc.client",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
