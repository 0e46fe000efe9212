"""Chooses which layers can take a lower precision."""

from torch import Tensor, nn
from tqdm import tqdm

from vap_edge.model.backends import Buffers
from vap_edge.model.bundle import Precision, Target
from vap_edge.model.drift import measure_drift
from vap_edge_export.network.model import SAMPLE_RATE, VapNetwork
from vap_edge_export.quantize import layers
from vap_edge_export.quantize.calibration import calibrate

_MIN_WEIGHTS = 4096  # smaller products gain nothing
_MARGIN = 0.7  # of the drift bounds, to leave room for audio unlike the calibration's
_PROBE_S = 6


def reduce_precision(network: VapNetwork, precision: Precision, target: Target, audio: Tensor) -> list[str]:
    """Convert `network` in place, calibrating on `audio` ([2, samples]). Returns the layers left in float.

    Every large layer is converted. While the drift is too great, the most harmful go back, up to half.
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
        seen = calibrate(network, linears, audio)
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
