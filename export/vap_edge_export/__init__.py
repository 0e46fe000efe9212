"""Imports, trains, quantizes and exports models to bundles."""

import vap_edge  # noqa: F401 (turns off telemetry before ONNX Runtime can load)
