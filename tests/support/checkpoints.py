"""Checkpoints of the published architectures, with the seeded weights that tests/parity describes."""

import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import torch

from vap_edge_export.imported_models import load_checkpoint

PARITY = Path(__file__).parent.parent / "parity"
CASES = sorted(path.name.removesuffix(".expected.npz") for path in PARITY.glob("*.expected.npz"))
STEREO = "maai_vap_10hz_20000msec"


@cache
def _seeded(name):
    tensors = {}
    for key, about in json.loads((PARITY / f"{name}.tensors.json").read_text()).items():
        noise = np.random.RandomState(zlib.crc32(key.encode())).standard_normal(about["shape"])
        values = about["values"] if "values" in about else about["mean"] + about["std"] * noise
        tensors[key] = torch.tensor(values, dtype=torch.float32)
    return tensors


def seeded_tensors(name):
    return dict(_seeded(name))


def save_case(case, folder):
    """The checkpoint's path, and the CPC encoder's where the family keeps it apart."""
    torch.save(seeded_tensors(case), folder / f"{case}.pt")
    if case.startswith("ekstedt"):
        return folder / f"{case}.pt", None
    torch.save({"weights": seeded_tensors("cpc")}, folder / "cpc.pt")
    return folder / f"{case}.pt", folder / "cpc.pt"


def load_case(case, folder, context_s=None):
    return load_checkpoint(*save_case(case, folder), context_s)


def parity_audio():
    """[2, samples] at 16 kHz."""
    return soundfile.read(PARITY / "dialogue.flac", dtype="float32")[0].T.copy()
