"""The text model: an ONNX graph from token indices to log odds, with its vocabulary in its metadata."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from vap_edge.config import Config
from vap_edge.errors import InputError
from vap_edge.words.numbers import DIGIT

BUILT_IN = Path(__file__).parents[1] / "models/text.onnx"
FORMAT_VERSION = 1
START, UNKNOWN = "<start>", "<unknown>"
CONTEXT_TOKENS = 28
# English has few words that the vocabulary lacks, but for names. Other languages have little else.
_KNOWN_SHARE = 0.7


class TextModel:
    """It keeps no state, so any number of pipelines and threads may share one."""

    def __init__(self, path: Path) -> None:
        from vap_edge.model.backends.onnx_library import ort

        options = ort.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
        try:
            self._session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
            about = json.loads(self._session.get_modelmeta().custom_metadata_map["vap_edge"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise InputError(
                f"{path} is not a text model: give the text.onnx from vap-export train"
            ) from error
        if about["format_version"] != FORMAT_VERSION:
            raise InputError(f"{path} is from a later release: upgrade vap-edge")
        self._indices = {token: index for index, token in enumerate(about["vocabulary"].split())}
        self.log_odds(["the"])  # the first run is slow

    def log_odds(self, tokens: Sequence[str]) -> float | None:
        """Of a turn's end, against a pause in it. None where the text is not English enough to tell."""
        tokens, indices = [START, *tokens][-CONTEXT_TOKENS:], self._indices
        words = [token for token in tokens if token not in (START, DIGIT)]
        if sum(word in indices for word in words) < _KNOWN_SHARE * len(words):
            return None
        unknown = indices[UNKNOWN]
        row = np.array([indices.get(token, unknown) for token in tokens], np.int64)
        return self._session.run(None, {"tokens": row})[0].item()


@cache
def _built_in() -> TextModel:
    return TextModel(BUILT_IN)


def load_text_model(path: str | None) -> TextModel:
    return _built_in() if path is None else TextModel(Path(path))


def text_model_for(config: Config) -> Callable[[], TextModel]:
    """Loaded now. But TensorRT needs no ONNX Runtime, so there the built-in one waits for the first words."""
    if config.backend == "tensorrt" and config.text_model is None:
        return _built_in
    model = load_text_model(config.text_model)
    return lambda: model
