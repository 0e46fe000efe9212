"""A recording and the fp32 torch model's outputs for it, kept in the bundle for checking an engine."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE
from vap_edge.model.backends import Backend, Buffers
from vap_edge.model.bundle import REFERENCE_FILE, Bundle
from vap_edge.model.drift import Drift, measure_drift, run_backend

_MIN_HALF_S = 8  # enough for both speakers to talk and pause
_FULL_SCALE = np.float32(32_768)


def write_reference(
    folder: Path, sample_rate: int, context_s: float, score: Callable[[NDArray[np.float32]], Buffers]
) -> None:
    """The recording is the synthetic dialogue, never the calibration audio, which may be private.

    It lasts for two contexts or more, so that every window fills and is then wholly replaced.
    """
    dialogue = read_audio(DIALOGUE, sample_rate) * _FULL_SCALE
    samples = round(2 * max(context_s + 1, _MIN_HALF_S) * sample_rate)
    audio = np.resize(dialogue, (samples, 2)).T.round().clip(-32_768, 32_767).astype(np.int16)
    np.savez_compressed(folder / REFERENCE_FILE, audio=audio, **score(audio / _FULL_SCALE))  # type: ignore[arg-type]


def reference_drift(bundle: Bundle, backend: Backend) -> Drift:
    """In the worse half of the recording, so that a good start can't hide a fault that needs full windows."""
    manifest = bundle.manifest
    with np.load(bundle.file(REFERENCE_FILE), allow_pickle=False) as arrays:
        reference = dict(arrays)
    outputs = run_backend(backend, reference.pop("audio") / _FULL_SCALE)
    middle = len(reference["logits"]) // 2
    with np.errstate(all="ignore"):  # a broken engine's infinities count as infinite drift
        drifts = [
            measure_drift(
                {name: outputs[name][half] for name in reference},
                {name: reference[name][half] for name in reference},
                manifest.head,
            )
            for half in (slice(middle), slice(middle, None))
        ]
    return max(drifts, key=lambda drift: drift.share_of_bounds(manifest.precision))
