"""A checkpoint file as named tensors. Nothing in the file is ever run."""

import argparse
import pickle
import re
import warnings
from pathlib import Path

import torch
from torch import Tensor

from vap_edge.errors import InputError


def _load(path: Path) -> object:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # remarks on pickle protocols
            # Published files also hold the options that they were trained with.
            with torch.serialization.safe_globals([argparse.Namespace]):
                return torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:  # a damaged pickle can raise anything
        named = re.search(r"GLOBAL (\S+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        cause = f"it asks to run {named[1]}" if named else "it is damaged, cut short or another kind of file"
        raise InputError(
            f"{path} is not a checkpoint of plain tensors ({cause}): give a saved state dict"
        ) from error


class Checkpoint:
    def __init__(self, path: Path, tensors: dict[str, Tensor], prefix: str = "") -> None:
        self.path = path
        self._tensors = tensors
        self._prefix = prefix
        self._taken: set[str] = set()

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        content = _load(path)
        for wrapper in ("state_dict", "weights"):
            if isinstance(content, dict) and isinstance(content.get(wrapper), dict):
                content = content[wrapper]
        items = content.items() if isinstance(content, dict) else ()
        # Training frameworks put the model under a prefix of their own.
        tensors = {re.sub(r"^(net|model|module)\.", "", str(k)): v for k, v in items if isinstance(v, Tensor)}
        if not tensors:
            raise InputError(f"{path} holds no named tensors: give a saved state dict")
        return cls(path, tensors)

    def under(self, prefix: str) -> "Checkpoint":
        """A view of the tensors whose names start with `prefix`."""
        view = Checkpoint(self.path, self._tensors, self._prefix + prefix)
        view._taken = self._taken
        return view

    def names(self) -> list[str]:
        return [name.removeprefix(self._prefix) for name in self._tensors if name.startswith(self._prefix)]

    def untaken(self) -> list[str]:
        return [name for name in self._tensors if name not in self._taken]

    def _find(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise InputError(f"{self.path} lacks the tensor '{name}': check that it is a whole checkpoint")
        return self._tensors[name]

    def first_dimension(self, name: str) -> int:
        return max((*self._find(self._prefix + name).shape, 1)[0], 1)

    def take(self, name: str, *shape: int | None) -> Tensor:
        """The tensor of that name and shape, in which None allows any size."""
        name = self._prefix + name
        tensor = self._find(name)
        fits = (want in (None, got) and got > 0 for want, got in zip(shape, tensor.shape, strict=False))
        if tensor.dim() != len(shape) or not all(fits):
            expected = ", ".join(str(size or "any") for size in shape)
            raise InputError(
                f"{self.path}: the tensor '{name}' is {list(tensor.shape)}, but should be [{expected}]"
            )
        if not tensor.isfinite().all():
            raise InputError(
                f"{self.path}: the tensor '{name}' holds NaN or infinity: the checkpoint is damaged"
            )
        self._taken.add(name)
        return tensor.detach().float()
