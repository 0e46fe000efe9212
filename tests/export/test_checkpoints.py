import argparse
import os

import pytest
import torch

from tests.support.checkpoints import STEREO, seeded_tensors
from vap_edge.errors import InputError
from vap_edge_export.checkpoints.published import import_checkpoint

INNER_CPC = {f"encoder.encoder.{name}": tensor for name, tensor in seeded_tensors("cpc").items()}


@pytest.fixture
def load(tmp_path):
    def load(content, name="vap_10hz_20000msec.pt", cpc=True, **options):
        torch.save(content, tmp_path / name)
        if cpc:
            trained_with = argparse.Namespace(hiddenEncoder=256)
            torch.save({"weights": seeded_tensors("cpc"), "config": trained_with}, tmp_path / "cpc.pt")
        return import_checkpoint(tmp_path / name, tmp_path / "cpc.pt" if cpc else None, **options)

    return load


def test_wrappers_extras_and_inner_cpc_give_the_same_network(load):
    plain = load(seeded_tensors(STEREO)).state_dict()
    tensors = seeded_tensors(STEREO) | INNER_CPC | {"objective.codebook.emb.weight": torch.zeros(256, 8)}
    wrapped = load({"state_dict": {f"net.{name}": t for name, t in tensors.items()}, "epoch": 3}, cpc=False)
    torch.testing.assert_close(wrapped.state_dict(), plain, rtol=0, atol=0)


def test_layers_are_counted_from_the_tensors(load):
    tensors = {name: tensor for name, tensor in seeded_tensors(STEREO).items() if "ar.layers.2" not in name}
    assert len(load(tensors).predictor.layers) == 3


NAMES = [
    "ar_channel.layers.0.ln_self_attn.weight",
    "ar_channel.layers.0.mha.m",
    "ar.layers.1.mha_cross.key.weight",
    "ar.layers.2.ffnetwork.0.weight",
    "ar.combinator.h0_b.weight",
    "encoder.downsample.1.weight",
    "vap_head.weight",
    "va_classifier.bias",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", ["missing", "misshapen", "nan"])
def test_a_bad_tensor_is_named(load, name, fault):
    tensors = seeded_tensors(STEREO)
    tensor = tensors.pop(name)
    if fault != "missing":
        tensors[name] = tensor * torch.nan if fault == "nan" else torch.cat([tensor, tensor[:1]])
    with pytest.raises(InputError, match=f"'{name}'"):
        load(tensors)


@pytest.mark.parametrize(
    ("extra", "family"),
    [
        ({"gt_head.weight": torch.zeros(4, 256)}, "nod"),
        ({"prompt_head.weight": torch.zeros(4, 256)}, "prompt"),
        ({"decrease_dimension.weight": torch.zeros(256, 512)}, "Mimi"),
        ({"bc_head.weight": torch.zeros(3, 256)}, "bc_2type"),
        ({"ar.layers.0.gate.weight": torch.zeros(1)}, "ar.layers.0.gate.weight"),
    ],
)
def test_other_families_are_refused_by_name(load, extra, family):
    with pytest.raises(InputError, match=family):
        load(seeded_tensors(STEREO) | extra)


def test_a_pickles_code_is_never_run(load, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="not a checkpoint of plain tensors"):
        load(seeded_tensors(STEREO) | {"extra": MakesAFolder()})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"<html>403</html>", b"PK\x03\x04cut short"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(InputError, match=r"model\.pt is not a checkpoint"):
        import_checkpoint(tmp_path / "model.pt")


def test_the_context_comes_from_the_name_or_the_option(load):
    tensors = seeded_tensors(STEREO)
    assert load(tensors, "vap_10hz_5000msec.pt").spec.context_s == 5
    assert load(tensors, "vap_10hz_5000msec.pt", context_s=3).spec.context_s == 3
    for options, words in [
        ({"name": "model.pt"}, "--context"),
        ({"context_s": 1e9}, "out of range"),
        ({"name": "vap_20hz_5000msec.pt"}, "is for 10 Hz"),
        ({"cpc": False}, "--cpc"),
        ({"block_ms": 30}, r"one of \[10, 20, 50, 100\]"),
    ]:
        with pytest.raises(InputError, match=words):
            load(tensors, **options)


def test_maai_at_20_hz_is_told_from_ekstedt(load):
    tensors = seeded_tensors("maai_vap_20hz_2500msec") | INNER_CPC
    assert load(tensors, "vap_20hz_2500msec.pt", cpc=False).spec.hop_samples == 800
    assert load(tensors, "model.pt", cpc=False).spec.hop_samples == 320
    with pytest.raises(InputError, match="20hz or 50hz"):
        load(tensors, "model.pt", context_s=5)
