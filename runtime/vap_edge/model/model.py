"""A model's weights, loaded once for any number of pipelines."""

import os
from typing import TypeAlias

from vap_edge.errors import BackendError, InputError
from vap_edge.model.backends import MAX_THREADS, Weights, load_weights
from vap_edge.model.bundle import load_bundle


class Model:
    """`model` is a bundle's folder or installed name. Pipelines in different threads may share one."""

    def __init__(
        self, model: str | os.PathLike[str] = "lite", *, backend: str = "onnxruntime", threads: int = 1
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= MAX_THREADS:
            raise InputError(f"threads is {threads!r}: give a whole number from 1 to {MAX_THREADS}")
        bundle = load_bundle(model)
        self.manifest, self.backend, self.threads = bundle.manifest, backend, threads
        self._weights: Weights | None = load_weights(bundle, backend, threads)

    @property
    def weights(self) -> Weights:
        if (weights := self._weights) is None:
            raise BackendError("the model has been closed: open a new one")
        return weights

    def close(self) -> None:
        """Pipelines that are open go on, and the weights are freed with the last of them."""
        self._weights = None

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


ModelLike: TypeAlias = Model | str | os.PathLike[str]
