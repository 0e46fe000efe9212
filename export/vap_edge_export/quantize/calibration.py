"""What goes into each layer when the network hears speech."""

from collections.abc import Iterator

import samplerate
import torch
from torch import Tensor, nn

from vap_edge_export.network.model import VapNetwork
from vap_edge_export.progress import progress

# Length, gain, noise floor and the agent's gain. A kiosk's agent channel is often digitally silent.
_VARIATIONS = (
    (0.87, 1.0, 0, 1),
    (1.13, 0.3, 1e-4, 1),
    (0.95, 1.5, 1e-2, 1),
    (1.05, 0.1, 1e-3, 1),
    (1.08, 0.7, 3e-4, 0),
)


class InputStatistics:
    def __init__(self, width: int) -> None:
        self.low, self.high, self.mean = torch.zeros(3, width)
        self._products = torch.zeros(width, width)
        self._rows = 0

    def add(self, x: Tensor) -> None:
        rows = x.flatten(0, -2)
        self._rows += len(rows)
        # Welford's update: subtracting the mean only at the end would lose a small variance to rounding.
        before = rows - self.mean
        self.mean = self.mean + before.sum(0) / self._rows
        own = rows - rows.mean(0)
        shift = before.mean(0) * (len(rows) * (1 - len(rows) / self._rows)) ** 0.5
        deviations = torch.cat([own, shift[None]])
        self._products.addmm_(deviations.T, deviations)
        self.low, self.high = torch.minimum(self.low, rows.amin(0)), torch.maximum(self.high, rows.amax(0))

    def correlation(self, centred: bool) -> Tensor:
        """[width, width] of second moments, about the mean or about zero."""
        return self._products / self._rows + (not centred) * torch.outer(self.mean, self.mean)


def _variations(audio: Tensor) -> Iterator[Tensor]:
    """The recording at other speeds, levels and noise floors. The original is kept for checking."""
    noise = torch.Generator().manual_seed(0)
    for index, (ratio, gain, floor, agent_gain) in enumerate(_VARIATIONS):
        varied = torch.from_numpy(samplerate.resample(audio.T.numpy(), ratio, "sinc_fastest")).T
        varied = gain * varied + floor * torch.randn(varied.shape, generator=noise)
        yield varied.roll(index % 2, 0) * torch.tensor([[1], [agent_gain]])


def calibrate(
    network: VapNetwork, linears: dict[str, nn.Linear], audio: Tensor
) -> dict[str, InputStatistics]:
    seen = {name: InputStatistics(linear.in_features) for name, linear in linears.items()}
    hooks = [
        linear.register_forward_pre_hook(lambda _, inputs, name=name: seen[name].add(inputs[0]))
        for name, linear in linears.items()
    ]
    for variation in progress(list(_variations(audio)), "calibrating"):
        network.score(variation)
    for hook in hooks:
        hook.remove()
    return seen
