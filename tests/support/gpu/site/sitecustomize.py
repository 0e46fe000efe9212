"""Python runs this as it starts, in the environment from `tests.support.gpu.environment`."""

import os
import sys

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from tests.support import gpu

gpu.use(os.environ["GPU_RIG"], pytest.MonkeyPatch())
# The stand-in engine has its own reference to ONNX Runtime by now.
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "torch"]))
