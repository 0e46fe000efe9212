"""Chooses which layers can take a lower precision."""

import logging
from collections.abc import Iterator

from torch import Tensor, nn

from vap_edge.model.backends import Buffers
from vap_edge.model.bundle import Precision, Target
from vap_edge.model.drift import measure_drift
from vap_edge_export.network.model import SAMPLE_RATE, VapNetwork
from vap_edge_export.progress import progress
from vap_edge_export.quantize import layers
from vap_edge_export.quantize.calibration import calibrate

_MIN_WEIGHTS = 4096  # smaller products gain nothing
AIM = 0.7  # of the drift bounds, to leave room for other audio, and for another machine's rounding
_PROBE_S = 6

log = logging.getLogger(__name__)


def reductions(
    network: VapNetwork, precision: Precision, target: Target, audio: Tensor
) -> Iterator[list[str]]:
    """Convert `network` in place, calibrating on `audio` ([2, samples]), and give the layers left in float.

    Every large layer is converted at first. Then the most harmful go back, a few more each time, up to half.
    Torch only imitates the exported graph, so the caller measures each choice and stops at one that it likes.
    Those that miss `AIM` even in torch are passed over, except for the last.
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
        reduced = {name: convert(linears[name], seen.pop(name)) for name in progress(linears, "rounding")}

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
    log.info("trying all %d large layers in %s", len(names), precision)
    reference = outputs([], audio)
    if harm(names, audio, reference) <= AIM:
        yield []
    probe = audio[:, : _PROBE_S * SAMPLE_RATE]
    probe_reference = outputs([], probe)
    harms = {name: harm([name], probe, probe_reference) for name in progress(names, "ranking layers")}
    names.sort(key=harms.__getitem__, reverse=True)
    counts = [0]
    while counts[-1] < len(names) // 2:
        counts.append(min(counts[-1] + 1 + counts[-1] // 4, len(names) // 2))
    for in_float in counts[1:] or counts:
        log.info("trying %d of %d layers in float", in_float, len(names))
        if harm(names[in_float:], audio, reference) <= AIM or in_float == counts[-1]:
            yield names[:in_float]
