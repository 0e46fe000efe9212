"""The one place where the runtime loads ONNX Runtime."""

from vap_edge.model.backends.offline_cores import prepare_onnx_runtime

prepare_onnx_runtime()

import onnxruntime as ort  # noqa: E402

__all__ = ["ort"]
