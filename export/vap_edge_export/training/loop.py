"""The optimiser loop, which picks up where it was stopped."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from vap_edge_export.network.model import Tensors

_SAVE_EVERY = 200


def save_whole(content: object, path: Path) -> None:
    """A run that is killed while saving keeps the previous file."""
    partial = path.with_suffix(".partial")
    torch.save(content, partial)
    partial.replace(path)


def fit(
    model: nn.Module,
    loss: Callable[[Tensors], Tensor],
    batches: Callable[[range], Iterator[Tensors]],
    steps: int,
    checkpoint: Path,
    rate: float = 3e-3,
) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        model.load_state_dict(saved["model"])
        done = saved["done"]
        if done == steps:
            return
        optimiser.load_state_dict(saved["optimiser"])
    remaining = range(done, steps)
    progress = tqdm(batches(remaining), checkpoint.stem, steps, initial=done, mininterval=2)
    for step, batch in zip(remaining, progress, strict=True):
        warmth = min(1, (step + 1) / (0.03 * steps))
        optimiser.param_groups[0]["lr"] = rate * warmth * (1 + math.cos(math.pi * step / steps)) / 2
        value = loss(batch)
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            progress.set_postfix(loss=value.item(), refresh=False)
            save_whole(
                {"model": model.state_dict(), "optimiser": optimiser.state_dict(), "done": step + 1},
                checkpoint,
            )
