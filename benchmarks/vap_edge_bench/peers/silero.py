"""Silero VAD, from the ONNX file in its makers' package: a baseline here and a teacher in training."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import needs_extra
from vap_edge.model.backends.onnx_library import ort

SAMPLE_RATE = 16_000
HOP_SAMPLES = 512
_CONTEXT_SAMPLES = 64


class Silero:
    def __init__(self) -> None:
        # The package is located rather than imported, since importing it loads torch.
        with needs_extra("train"):
            spec = find_spec("silero_vad")
            if spec is None or spec.origin is None:
                raise ModuleNotFoundError(name="silero_vad")
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = ort.InferenceSession(
            Path(spec.origin).parent / "data/silero_vad_16k_sequence.onnx", options
        )

    def __call__(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """The speech probability of each 32 ms of a 16 kHz recording, the last padded with zeros."""
        padded = np.pad(samples, (_CONTEXT_SAMPLES, -len(samples) % HOP_SAMPLES))
        windows = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT_SAMPLES + HOP_SAMPLES)
        state = np.zeros((1, 1, 128), np.float32)
        feeds = {"input": np.ascontiguousarray(windows[::HOP_SAMPLES]), "h": state, "c": state}
        return self._session.run(["speech_probs"], feeds)[0]
