"""The one place where the runtime loads ONNX Runtime."""

import onnxruntime as ort

__all__ = ["ort"]
