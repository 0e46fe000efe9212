"""The models that we train, `lite` and `mimi`: their weight files, and the networks made from them."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from vap_edge.errors import InputError
from vap_edge.model.bundle import sha256
from vap_edge_export.checkpoints.mimi import MIMI, load_mimi
from vap_edge_export.exporter import Model
from vap_edge_export.network.lite import HOP_SAMPLES, LiteEncoder
from vap_edge_export.network.mimi import MimiEncoder
from vap_edge_export.network.model import SAMPLE_RATE, Encoder, Spec, Tensors, VapNetwork
from vap_edge_export.network.timing import CONTEXT_FRAMES, TimingPredictor

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"
_FORMAT_VERSION = 2
_SPEC = Spec(
    "stereo", HOP_SAMPLES, HOP_SAMPLES, CONTEXT_FRAMES * HOP_SAMPLES / SAMPLE_RATE, hears_agent_flag=True
)
_LICENCES = {"lite": "MIT", "mimi": "MIT, with Kyutai's Mimi encoder under CC BY 4.0"}


def assemble(voice: Encoder, predictor: TimingPredictor, mimi: MimiEncoder | None = None) -> VapNetwork:
    encoders: dict[str, Encoder] = {"voice": voice, "mimi": mimi} if mimi else {"voice": voice}
    return VapNetwork(_SPEC, encoders, predictor)


def _our_tensors(network: VapNetwork) -> Tensors:
    """All but Kyutai's weights. `mimi` leaves out the small encoder too, which is in `lite`'s file."""
    others = ("mimi.mimi.", "voice.") if "mimi" in network.encoders else ()
    return {name: tensor for name, tensor in network.named_parameters() if not name.startswith(others)}


def save_weights(network: VapNetwork, thresholds: dict[str, float], folder: Path) -> None:
    mimi = network.encoders.get("mimi")
    layers = len(mimi.mimi.layers) if isinstance(mimi, MimiEncoder) else None
    voice = network.encoders["voice"]
    about = {"format_version": _FORMAT_VERSION, "thresholds": thresholds, "mimi_layers": layers}
    about["encoder"] = voice.arguments
    tensors = {
        name: tensor.detach().cpu().half().contiguous() for name, tensor in _our_tensors(network).items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{'mimi' if mimi else 'lite'}.safetensors"
    path.write_bytes(save(tensors, {"vap_edge": json.dumps(about)}))


def _upgrade_from_version_1(about: dict[str, Any], tensors: Tensors) -> None:
    """It had a smaller encoder, and no logit for a claim. Zeros there leave its outputs as they were."""
    about["encoder"] = {"width": 128, "dilations": (1, 2, 4, 8, 16, 1), "patterns": False}
    for name, tensor in tensors.items():
        if name.startswith(("voice.head.1.", "mimi.head.linear.")):
            tensors[name] = torch.cat([tensor, torch.zeros_like(tensor[:1])])
        elif name == "predictor.body.0.linear.weight":
            tensors[name] = torch.nn.functional.pad(tensor.unflatten(1, (-1, 4)), (0, 1)).flatten(1)
    tensors["predictor.mimi_shares"] = torch.tensor([0.5, 0.8, 0.0])


def load_own_model(name: str, folder: Path = SHIPPED_WEIGHTS) -> Model:
    path = folder / f"{name}.safetensors"
    provenance = {"source": f"vap-export train, {path.name}"}
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["vap_edge"])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (it is no mapping)
        if about["format_version"] == 1:
            _upgrade_from_version_1(about, tensors)
        elif about["format_version"] != _FORMAT_VERSION:
            raise InputError(f"{path} is from a later release: upgrade vap-edge")
    except (KeyError, OSError, SafetensorError, TypeError) as error:
        raise InputError(
            f"cannot read {path} ({error}): give the weights folder from vap-export train"
        ) from error
    if name == "lite":
        network = assemble(LiteEncoder(**about["encoder"]), TimingPredictor())
    else:
        mimi = MimiEncoder(load_mimi(MIMI.download(), about["mimi_layers"]))
        network = assemble(load_own_model("lite", folder).network.encoders["voice"], TimingPredictor(), mimi)
        provenance |= {"encoder": str(MIMI), "encoder_sha256": str(MIMI.pinned_sha256)}
    network.load_state_dict(network.state_dict() | tensors)
    return Model(
        name, network, _LICENCES[name], provenance | {"source_sha256": sha256(path)}, about["thresholds"]
    )
