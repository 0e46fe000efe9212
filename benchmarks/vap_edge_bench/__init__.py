"""Measures the latency and accuracy of the runtime, alone and beside its peers."""

import vap_edge  # noqa: F401 (turns off telemetry before ONNX Runtime can load)
