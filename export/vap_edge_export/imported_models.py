"""Published models, from a file or by name, with a record of where they came from."""

import re
from dataclasses import replace
from pathlib import Path

import torch

from vap_edge.errors import InputError, VapEdgeError
from vap_edge.model.bundle import sha256
from vap_edge_export.checkpoints.hub import HubFile, NotOnHubError
from vap_edge_export.checkpoints.published import holds_cpc, import_checkpoint
from vap_edge_export.checkpoints.tensors import Checkpoint
from vap_edge_export.exporter import Model

CPC_URL = "https://dl.fbaipublicfiles.com/librilight/CPC_checkpoints/60k_epoch4-d0f474de.pt"
# Only these are stated to be MIT.
_NAME = re.compile(r"(?:vap_)?(mc_)?((?:en|jp|ch|tri)_kyoto)(?:_(\d+)hz)?(?:_(\d+)msec)?")
# Only for explaining a failed download, since more may be published.
_KNOWN_HZ = {"en_kyoto": [5, 10]}


def load_checkpoint(
    path: Path, cpc: Path | None, context_s: float | None, block_ms: int | None = None
) -> Model:
    network = import_checkpoint(path, cpc, context_s, block_ms)
    provenance = {"source": path.name, "source_sha256": sha256(path)}
    if cpc:
        provenance |= {"encoder": cpc.name, "encoder_sha256": sha256(cpc)}
    return Model(path.stem, network, "unknown: the terms of the checkpoint apply", provenance)


def _download_cpc() -> Path:
    # Where MaAI keeps it, so that people who already have it download nothing.
    path = Path.home() / ".cache/cpc" / CPC_URL.rpartition("/")[2]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(CPC_URL, str(path))
        except OSError as error:
            raise VapEdgeError(
                f"could not download {CPC_URL} ({error}): fetch it and give it with --cpc"
            ) from error
    return path


def load_published(name: str, cpc: Path | None) -> Model:
    parts = _NAME.fullmatch(name.removeprefix("maai-kyoto/"))
    if not parts:
        raise InputError(
            f"no model is called '{name}': give lite, mimi or "
            f"vap[_mc]_{{en,jp,ch,tri}}_kyoto[_10hz][_20000msec]. "
            "Download any other yourself, mind its licence, and use vap-export import"
        )
    noise_trained, language, hz, msec = parts[1] or "", parts[2], parts[3] or 10, parts[4] or 20_000
    source = HubFile(
        f"maai-kyoto/vap_{language}", f"vap_{noise_trained}state_dict_{language}_{hz}hz_{msec}msec.pt"
    )
    try:
        path = source.download()
    except VapEdgeError as error:
        known_hz = _KNOWN_HZ.get(language, [int(hz)])
        if int(hz) in known_hz and not isinstance(error, NotOnHubError):
            raise
        rates = "" if int(hz) in known_hz else f" (it comes at {' and '.join(map(str, known_hz))} Hz)"
        raise InputError(
            f"MaAI has published no {language} model of {hz} Hz and {msec} ms{rates}: choose a rate and a "
            f"context from the files at huggingface.co/{source.repository}"
        ) from error
    model = load_checkpoint(
        path, cpc or (None if holds_cpc(Checkpoint.read(path)) else _download_cpc()), None
    )
    return replace(
        model,
        name=f"vap_{noise_trained}{language}_{hz}hz_{msec}msec",
        licence="MIT, as stated by MaAI",
        provenance=model.provenance | {"source": str(source)},
    )
