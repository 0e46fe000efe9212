"""How far a model's outputs have moved from a reference's, and how far they may."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vap_edge.model.backends import Backend, Buffers
from vap_edge.model.bundle import Head, Precision
from vap_edge.model.projector import READERS, Projection

# Probabilities barely move under untrained weights, so logits are held to their own variation over time too.
_BOUNDS: dict[Precision, tuple[float, float]] = {
    "fp32": (1e-3, 1e-4),
    "fp16": (0.15, 0.01),
    "int8": (0.15, 0.01),
}


@dataclass(frozen=True)
class Drift:
    logits: float
    """RMS logit error, as a share of the reference logits' own variation over time."""
    probabilities: dict[str, float]
    """Mean absolute error of each published probability, for the speaker in whom it is larger."""

    def share_of_bounds(self, precision: Precision) -> float:
        """Within bounds at 1 or less; infinite where an output was not a number."""
        logit_bound, probability_bound = _BOUNDS[precision]
        shares = [
            self.logits / logit_bound,
            *(error / probability_bound for error in self.probabilities.values()),
        ]
        return float(np.nan_to_num(np.max(shares), nan=np.inf, posinf=np.inf))

    def __str__(self) -> str:
        errors = ", ".join(f"{name} {error:.2g}" for name, error in self.probabilities.items())
        return f"logits {100 * self.logits:.2g}% of their variation; mean error in {errors}"


def _published(outputs: Buffers, head: Head) -> dict[str, list[object]]:
    hops = [
        READERS[head](dict(zip(outputs, row, strict=True))) for row in zip(*outputs.values(), strict=True)
    ]
    columns = zip(Projection._fields, zip(*hops, strict=True), strict=True)
    return {name: list(column) for name, column in columns if column[0] is not None}


def measure_drift(outputs: Buffers, reference: Buffers, head: Head) -> Drift:
    """Both map each output's name to [hops, values]."""
    error = np.sqrt(np.mean((outputs["logits"] - reference["logits"]) ** 2))
    variation = np.sqrt(reference["logits"].var(axis=0).mean())
    ours, theirs = _published(outputs, head), _published(reference, head)
    return Drift(
        float(error / max(variation, 1e-2)),
        {
            name: float(np.abs(np.array(ours[name]) - np.array(theirs[name])).mean(axis=0).max())
            for name in ours
        },
    )


def run_backend(backend: Backend, audio: NDArray[np.float32]) -> Buffers:
    """The raw outputs, [hops, values] each, for a recording of [2, samples] from a fresh start."""
    backend.reset()
    block = backend.audio.shape[1]
    hops = []
    for start in range(0, audio.shape[1] - block + 1, block):
        backend.audio[:] = audio[:, start : start + block]
        if backend.step():
            hops.append({name: output.flatten() for name, output in backend.outputs.items()})
    return {name: np.stack([hop[name] for hop in hops]) for name in backend.outputs}
