"""Kyutai's Mimi weights, from the hub, mapped to our streaming encoder."""

import math
from pathlib import Path

import torch
from safetensors import safe_open

from vap_edge_export.checkpoints.hub import HubFile
from vap_edge_export.network.convolution import conv_matrix
from vap_edge_export.network.mimi import HEADS, LAYERS, STRIDES, WIDTH, Mimi

MIMI = HubFile(
    "kyutai/mimi", "model.safetensors", "bac7e85083dcded655d24eaadde7e6eea34c0da1b35fa2d284e641bd2b942a5e"
)


def load_mimi(path: Path, layers: int = LAYERS) -> Mimi:
    convolutions = {"convolutions.0": "0", "last": "14"}
    for stage in range(len(STRIDES)):
        ours, theirs = f"convolutions.{stage + 1}", 3 * stage + 1
        convolutions |= {
            f"{ours}.narrow": f"{theirs}.block.1",
            f"{ours}.widen": f"{theirs}.block.3",
            f"{ours}.down": f"{theirs + 2}",
        }
    tensors = {}
    with safe_open(path, "pt") as file:
        for ours, name in convolutions.items():
            tensors[f"{ours}.linear.weight"] = conv_matrix(
                file.get_tensor(f"encoder.layers.{name}.conv.weight")
            )
            tensors[f"{ours}.linear.bias"] = file.get_tensor(f"encoder.layers.{name}.conv.bias")
        for index in range(layers):

            def take(name: str, index: int = index) -> torch.Tensor:
                return file.get_tensor(f"encoder_transformer.layers.{index}.{name}").float()

            query, key, value, out = (take(f"self_attn.{part}_proj.weight") for part in "qkvo")
            # The score scale and the layer scales are folded into the neighbouring weights.
            layer = {
                "project.weight": torch.cat([query / math.sqrt(WIDTH // HEADS), key, value]),
                "attention.out.weight": out * take("self_attn_layer_scale.scale")[:, None],
                "feed_forward.up.weight": take("mlp.fc1.weight"),
                "feed_forward.down.weight": take("mlp.fc2.weight") * take("mlp_layer_scale.scale")[:, None],
            }
            for part in ("weight", "bias"):
                layer[f"norm.{part}"] = take(f"input_layernorm.{part}")
                layer[f"feed_forward.norm.{part}"] = take(f"post_attention_layernorm.{part}")
            tensors |= {f"layers.{index}.{name}": tensor for name, tensor in layer.items()}
    mimi = Mimi(layers)
    mimi.load_state_dict(tensors)
    return mimi.eval()
