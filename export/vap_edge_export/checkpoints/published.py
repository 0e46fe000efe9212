"""MaAI's and Ekstedt's checkpoints: recognises the family and maps its tensors to our network."""

import math
import re
from collections import Counter
from pathlib import Path

import torch

from vap_edge.errors import InputError
from vap_edge.model.bundle import Head
from vap_edge_export.checkpoints.tensors import Checkpoint
from vap_edge_export.network.convolution import TwoTapConv, conv_matrix
from vap_edge_export.network.cpc import CONVOLUTIONS, FRAME_SAMPLES, CpcConvolutions, FirstLayer
from vap_edge_export.network.model import SAMPLE_RATE, Spec, Tensors, VapNetwork
from vap_edge_export.network.transformer import HEAD_SIZES, TransformerPredictor, TransformerShape

MAX_CONTEXT_S = 120.0
_EKSTEDT_CONTEXT_S = 20.0
_USUAL_BLOCK_MS = 50
_INNER_CPC = "encoder.encoder."
_SUPPORTED = "supported are MaAI's vap, vap_mc, vap_mono and bc on CPC, and Ekstedt's stereo model"

# Families that we refuse, by tensors that only they have.
_UNSUPPORTED = {
    r"channel_emb|horizon_emb": "a MaAI three-party model",
    r"mimi|frame_rate_conv|decrease_dimension": "a MaAI model on the Mimi encoder",
    r"prompt_": "a MaAI prompt-conditioned (vap_prompt) model",
    r"nod_|gt_head": "a MaAI nod model",
    r"bc_classifier": "a MaAI backchannel detection (bc_det) model",
    r"lang_condition": "a MaAI language-conditioned model",
    r"vad_condition": "Ekstedt's mono model, which also reads voice-activity history",
}
# Tensors that have no part in inference, or that repeat others.
_HARMLESS = re.compile(r"^encoder\.encoder\.|\.mask$")


def holds_cpc(checkpoint: Checkpoint) -> bool:
    return bool(checkpoint.under(_INNER_CPC).names())


def _family(checkpoint: Checkpoint) -> Head:
    names = checkpoint.names()
    for pattern, family in _UNSUPPORTED.items():
        if any(re.search(pattern, name) for name in names):
            raise InputError(f"{checkpoint.path} is {family}, which cannot be imported: {_SUPPORTED}")
    if not any(name.startswith(("ar_channel.", "ar.")) for name in names):
        raise InputError(f"{checkpoint.path} is not a VAP checkpoint: {_SUPPORTED}")
    if any(name.startswith("bc_") for name in names):
        if len(checkpoint.take("bc_head.weight", None, None)) > 1:
            raise InputError(
                f"{checkpoint.path} is a MaAI bc_2type model, which cannot be imported: {_SUPPORTED}"
            )
        return "backchannel"
    return "stereo" if any("mha_cross" in name or "combinator" in name for name in names) else "mono"


def _layer_count(checkpoint: Checkpoint, stack: str) -> int:
    indices = (name.partition(".")[0] for name in checkpoint.under(f"{stack}.layers.").names())
    return max((int(index) + 1 for index in indices if index.isdigit()), default=1)


def _usual_size(checkpoint: Checkpoint, pattern: str, fallback: str) -> int:
    """The first dimension that most such tensors have, so that an odd one out is the one that gets named."""
    names = [name for name in checkpoint.names() if re.search(pattern, name)] or [fallback]
    return Counter(checkpoint.first_dimension(name) for name in names).most_common(1)[0][0]


def _context_s(path: Path, given: float | None, ekstedt: bool) -> float:
    named = re.search(r"(\d+)msec", path.name)
    if given is None and not named and not ekstedt:
        raise InputError(
            f"MaAI's context length is only in the file name (..._20000msec.pt), and {path.name} has none: "
            "give --context SECONDS"
        )
    return given if given is not None else int(named[1]) / 1000 if named else _EKSTEDT_CONTEXT_S


def _is_ekstedt(checkpoint: Checkpoint, named_hz: float | None, separate_cpc: bool) -> bool:
    """Settles a five-frame downsampling kernel, which MaAI's 20 Hz models share with Ekstedt's 50 Hz one."""
    if named_hz:
        return named_hz == 50
    # His file always holds CPC, and theirs may. Theirs need a context in their name, and his don't.
    if "msec" in checkpoint.path.name or not holds_cpc(checkpoint):
        return False
    if separate_cpc:
        raise InputError(
            f"{checkpoint.path} could be MaAI's 20 Hz model or Ekstedt's 50 Hz one: put 20hz or 50hz in "
            "its name"
        )
    return True


def _read_shape(
    checkpoint: Checkpoint, head: Head, cpc: Checkpoint, context_s: float | None
) -> TransformerShape:
    cpc_width = _usual_size(cpc, r"conv\d\.bias", "gEncoder.conv0.bias")
    width = _usual_size(checkpoint, r"\.ln_\w+\.weight", "ar_channel.layers.0.ln_self_attn.weight")
    kernel = checkpoint.take("encoder.downsample.1.weight", width, cpc_width, None).shape[2]
    named = re.search(r"(\d+(?:\.\d+)?)hz", checkpoint.path.name.lower())
    named_hz = float(named[1]) if named else None
    ekstedt = (
        kernel == 5 and head == "stereo" and _is_ekstedt(checkpoint, named_hz, cpc.path != checkpoint.path)
    )
    stride = 2 if ekstedt else kernel
    rate_hz = SAMPLE_RATE / FRAME_SAMPLES / stride
    if named_hz and not math.isclose(named_hz, rate_hz, rel_tol=0.05):
        raise InputError(
            f"{checkpoint.path} is named {named_hz:g} Hz, but the tensor 'encoder.downsample.1.weight' "
            f"is for {rate_hz:g} Hz: correct the file's name"
        )
    context_s = _context_s(checkpoint.path, context_s, ekstedt)
    if not 2 / rate_hz <= context_s <= MAX_CONTEXT_S:
        raise InputError(
            f"a context of {context_s:g} s is out of range: give {2 / rate_hz:g} to {MAX_CONTEXT_S:g}"
        )
    return TransformerShape(
        head=head,
        cpc_width=cpc_width,
        width=width,
        hidden=_usual_size(checkpoint, r"ffnetwork\.0\.weight", "ar_channel.layers.0.ffnetwork.0.weight"),
        heads=_usual_size(checkpoint, r"\.m$", "ar_channel.layers.0.mha.m"),
        channel_layers=_layer_count(checkpoint, "ar_channel"),
        joint_layers=_layer_count(checkpoint, "ar"),
        context_frames=int(context_s * rate_hz + 1e-6),
        kernel=math.ceil(kernel / stride) * stride,
        stride=stride,
        padded=ekstedt,
    )


def _named(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def _affine(source: Checkpoint, name: str, *shape: int) -> Tensors:
    return {"weight": source.take(f"{name}.weight", *shape), "bias": source.take(f"{name}.bias", shape[0])}


def _convolutions(cpc: Checkpoint, width: int) -> Tensors:
    tensors: Tensors = {}
    for index, (kernel, _) in enumerate(CONVOLUTIONS):
        weight, bias = _affine(cpc, f"gEncoder.conv{index}", width, width if index else 1, kernel).values()
        gain, shift = (
            cpc.take(f"gEncoder.batchNorm{index}.{n}", 1, width, 1).flatten() for n in ("weight", "bias")
        )
        if index:
            layer = _named("conv", TwoTapConv.tensors(weight, bias))
            layer |= {"norm.weight": gain * math.sqrt((width - 1) / width), "norm.bias": shift}
        else:
            layer = FirstLayer.factorise(weight, bias, gain) | {"shift": shift}
        tensors |= _named(f"layers.{index}", layer)
    return tensors


def _lstm(cpc: Checkpoint, width: int) -> Tensors:
    def gates(name: str, *shape: int) -> torch.Tensor:
        admit, keep, candidate, emit = cpc.take(f"gAR.baseNet.{name}_l0", 4 * width, *shape).chunk(4)
        return torch.cat([admit, keep, emit, candidate])

    return {
        "input.weight": gates("weight_ih", width),
        "input.bias": gates("bias_ih") + gates("bias_hh"),
        "recurrent.weight": gates("weight_hh", width),
    }


def _layer(source: Checkpoint, shape: TransformerShape, cross: bool) -> Tensors:
    width = shape.width
    tensors = _named("feed_forward.norm", _affine(source, "ln_ffnetwork", width))
    tensors["feed_forward.up.weight"] = source.take("ffnetwork.0.weight", shape.hidden, width)
    tensors["feed_forward.down.weight"] = source.take("ffnetwork.3.weight", width, shape.hidden)
    for index, (name, norm) in enumerate(
        [("mha", "ln_self_attn"), ("mha_cross", "ln_src_attn")][: 1 + cross]
    ):
        query, key, value, out = (
            source.take(f"{name}.{part}.weight", width, width) for part in ("query", "key", "value", "proj")
        )
        query = query / math.sqrt(width)  # the model's width, not the head's
        attention = _named("norm", _affine(source, norm, width))
        attention["slopes"] = source.take(f"{name}.m", shape.heads)[:, None, None]
        attention["attention.out.weight"] = out
        attention["own.weight"] = query if index else torch.cat([query, key, value])
        if index:
            attention["other.weight"] = torch.cat([key, value])
        tensors |= _named(f"attentions.{index}", attention)
    return tensors


def _predictor(checkpoint: Checkpoint, cpc: Checkpoint, shape: TransformerShape) -> Tensors:
    width, stereo = shape.width, shape.head != "mono"
    weight = checkpoint.take("encoder.downsample.1.weight", width, shape.cpc_width, None)
    tensors = _named("lstm", _lstm(cpc, shape.cpc_width))
    # Zero taps in front make the kernel a multiple of the stride.
    tensors["downsample.linear.weight"] = conv_matrix(
        torch.nn.functional.pad(weight, (shape.kernel - weight.shape[2], 0))
    )
    tensors["downsample.linear.bias"] = checkpoint.take("encoder.downsample.1.bias", width)
    tensors |= _named("downsample_norm", _affine(checkpoint, "encoder.downsample.2.ln", width))
    layers = [(f"ar_channel.layers.{index}.", False) for index in range(shape.channel_layers)]
    layers += [(f"ar.layers.{index}.", stereo) for index in range(shape.joint_layers)]
    for index, (prefix, cross) in enumerate(layers):
        tensors |= _named(f"layers.{index}", _layer(checkpoint.under(prefix), shape, cross))
    if stereo:
        # The backchannel model reads its channels swapped. Only the combinator tells the speakers apart.
        for index, side in enumerate("ba" if shape.head == "backchannel" else "ab"):
            name = f"ar.combinator.h0_{side}.weight"
            tensors[f"combinator.speakers.{index}.weight"] = checkpoint.take(name, width, width)
        tensors |= _named("combinator.norm", _affine(checkpoint, "ar.combinator.ln", width))
    head = "bc_head" if shape.head == "backchannel" else "vap_head"
    tensors |= _named("head", _affine(checkpoint, head, HEAD_SIZES[shape.head], width))
    return tensors | _named("vad", _affine(checkpoint, "va_classifier", 1, width))


def _block_samples(stride: int, block_ms: int | None) -> int:
    """Short blocks leave little to do at the hop's end; long ones make better use of each weight loaded."""
    fitting_ms = [10 * frames for frames in range(1, stride + 1) if stride % frames == 0]
    if block_ms is None:
        block_ms = max(ms for ms in fitting_ms if ms <= _USUAL_BLOCK_MS)
    if block_ms not in fitting_ms:
        raise InputError(f"blocks of {block_ms} ms do not fit this model's hop: give one of {fitting_ms}")
    return block_ms * SAMPLE_RATE // 1000


def import_checkpoint(
    path: Path, cpc_path: Path | None = None, context_s: float | None = None, block_ms: int | None = None
) -> VapNetwork:
    checkpoint = Checkpoint.read(path)
    head = _family(checkpoint)
    cpc = Checkpoint.read(cpc_path) if cpc_path else checkpoint.under(_INNER_CPC)
    if not cpc.names():
        raise InputError(
            f"{path} does not hold the CPC encoder: give its file (60k_epoch4-d0f474de.pt) with --cpc"
        )
    shape = _read_shape(checkpoint, head, cpc, context_s)
    if shape.width % shape.heads:
        raise InputError(
            f"{path}: the tensors 'mha.m' give {shape.heads} heads, which do not divide {shape.width}"
        )
    encoder_tensors, predictor_tensors = (
        _convolutions(cpc, shape.cpc_width),
        _predictor(checkpoint, cpc, shape),
    )
    unknown = [name for name in checkpoint.untaken() if name.startswith(("ar.", "ar_channel.", "encoder."))]
    if unknown := [name for name in unknown if not _HARMLESS.search(name)]:
        raise InputError(
            f"{path} has the tensor '{unknown[0]}', of an architecture that we don't know: {_SUPPORTED}"
        )
    encoder = CpcConvolutions(shape.cpc_width, head != "mono", shape.padded)
    encoder.load_state_dict(encoder_tensors)
    predictor = TransformerPredictor(shape)
    predictor.load_state_dict(predictor_tensors)
    hop = shape.stride * FRAME_SAMPLES
    spec = Spec(head, hop, _block_samples(shape.stride, block_ms), shape.context_frames * hop / SAMPLE_RATE)
    return VapNetwork(spec, {"cpc": encoder}, predictor)
