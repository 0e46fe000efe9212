"""Chooses which layers can take a lower precision."""

from collections.abc import Iterator

import samplerate
import torch
from torch import Tensor, nn
from tqdm import tqdm

from vap_edge.backends import Buffers
from vap_edge.bundle import Precision, Target
from vap_edge.drift import measure_drift
from vap_edge_export.network.model import SAMPLE_RATE, VapNetwork
from vap_edge_export.quantize import layers

_MIN_WEIGHTS = 4096  # smaller products gain nothing
_MARGIN = 0.7  # of the drift bounds, to leave room for audio unlike the calibration's
_PROBE_S = 6


def _variations(audio: Tensor) -> Iterator[Tensor]:
    """The recording at other speeds, levels and noise floors. The original is kept for checking the result."""
    noise = torch.Generator().manual_seed(0)
    for index, (ratio, gain, floor) in enumerate(
        [(0.87, 1.0, 0), (1.13, 0.3, 1e-4), (0.95, 1.5, 1e-2), (1.05, 0.1, 1e-3)]
    ):
        varied = torch.from_numpy(samplerate.resample(audio.T.numpy(), ratio, "sinc_fastest")).T.roll(
            index, 0
        )
        yield gain * varied + floor * torch.randn(varied.shape, generator=noise)


def _calibrate(
    network: VapNetwork, linears: dict[str, nn.Linear], audio: Tensor
) -> dict[str, layers.InputStatistics]:
    seen = {
        name: layers.InputStatistics(torch.zeros(2 * [linear.in_features]))
        for name, linear in linears.items()
    }
    hooks = [
        linear.register_forward_pre_hook(lambda _, inputs, name=name: seen[name].add(inputs[0]))  # type: ignore[misc]
        for name, linear in linears.items()
    ]
    for variation in tqdm(list(_variations(audio)), desc="calibrating", disable=None):
        network.score(variation)
    for hook in hooks:
        hook.remove()
    return seen


def reduce_precision(network: VapNetwork, precision: Precision, target: Target, audio: Tensor) -> list[str]:
    """Convert `network` in place, calibrating on `audio` ([2, samples]). Returns the layers left in float.

    Every large layer is converted. While the drift is too great, the most harmful go back, up to half of them.
    """
    linears = {
        name: module
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear) and module.weight.numel() >= _MIN_WEIGHTS
    }
    if precision == "fp16":
        reduced = {name: layers.half(linear) for name, linear in linears.items()}
    else:
        convert = layers.dynamic_int8 if target == "cpu" else layers.static_int8
        seen = _calibrate(network, linears, audio)
        reduced = {
            name: convert(linears[name], seen.pop(name)) for name in tqdm(linears, "rounding", disable=None)
        }

    def outputs(converted: list[str], clip: Tensor) -> Buffers:
        for name, linear in linears.items():
            network.set_submodule(name, reduced[name] if name in converted else linear)
        # Short chunks, so that each dynamic range covers about as much as it will in a stream.
        return network.score(clip, chunk_s=0.4)

    def harm(converted: list[str], clip: Tensor, reference: Buffers) -> float:
        return measure_drift(outputs(converted, clip), reference, network.spec.head).share_of_bounds(
            precision
        )

    names = list(linears)
    reference = outputs([], audio)
    if harm(names, audio, reference) <= _MARGIN:
        return []
    probe = audio[:, : _PROBE_S * SAMPLE_RATE]
    probe_reference = outputs([], probe)
    harms = {
        name: harm([name], probe, probe_reference) for name in tqdm(names, "ranking layers", disable=None)
    }
    names.sort(key=harms.__getitem__, reverse=True)
    in_float = 1
    while harm(names[in_float:], audio, reference) > _MARGIN and in_float < len(names) // 2:
        in_float = min(in_float + 1 + in_float // 4, len(names) // 2)
    return names[:in_float]
