"""Our speed beside MaAI's, on the same weights and audio. The systems take turns, a few seconds each."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from tqdm import tqdm

from vap_edge.audio.files import read_audio
from vap_edge.demo import DIALOGUE
from vap_edge.errors import InputError
from vap_edge.model.bundle import load_bundle, sha256
from vap_edge_bench.latency.process import memory_mb
from vap_edge_bench.peers.black_box import BlackBox
from vap_edge_bench.peers.worker import SAMPLE_RATE

_TURN_S = 4
_CONDITIONS = {  # silent agent, paced, turns for each system
    "both channels": (False, False, 18),
    "silent agent": (True, False, 18),
    "both channels, paced": (False, True, 3),
    "silent agent, paced": (True, True, 3),
}


class Speed(msgspec.Struct):
    system: str
    condition: str
    cpu_ms_per_s: float
    """For each second of audio, in the median turn."""
    times_less_cpu: float
    latency_ms: float
    """The median, from pushing a hop's last block to holding its frame."""
    times_sooner: float
    peak_memory_mb: float
    p_now_difference: float
    """The largest from MaAI's, which shows that both did the same work."""


def _start(
    stack: ExitStack, python: str, checkpoint: Path, cpc: Path, models: Sequence[str]
) -> tuple[dict[str, BlackBox], float]:
    """MaAI, then each of our bundles; and their context in seconds."""
    manifests = [load_bundle(model).manifest for model in models]
    first = manifests[0]
    for model, manifest in zip(models, manifests, strict=True):
        same = (
            manifest.provenance.get("source_sha256") == sha256(checkpoint)
            and manifest.context_s == first.context_s
        )
        if not same or manifest.head != "stereo":
            raise InputError(
                f"{model} is not the two-channel model in {checkpoint}: make it with vap-export import"
            )
    shape = {"hop_samples": first.hop_samples, "context_s": first.context_s}
    maai = BlackBox(stack, python, "maai", checkpoint=str(checkpoint), cpc=str(cpc), **shape)
    systems = {f"MaAI {maai.version}": maai}
    for model, manifest in zip(models, manifests, strict=True):
        systems[f"{Path(model).name} ({manifest.precision})"] = BlackBox(
            stack, sys.executable, "vap-edge", model=model
        )
    return systems, first.context_s


def compare(python: str, checkpoint: Path, cpc: Path, models: Sequence[str]) -> list[Speed]:
    dialogue = read_audio(DIALOGUE, SAMPLE_RATE)
    # Faint noise, as from a microphone, so that neither channel is ever digitally silent by chance.
    dialogue += np.random.default_rng(0).normal(0, 1e-4, dialogue.shape)
    turns = dialogue[: len(dialogue) // (_TURN_S * SAMPLE_RATE) * _TURN_S * SAMPLE_RATE].reshape(
        -1, _TURN_S * SAMPLE_RATE, 2
    )
    rows = []
    with ExitStack() as stack:
        systems, context_s = _start(stack, python, checkpoint, cpc, models)
        for turn in range(math.ceil(context_s / _TURN_S)):  # MaAI slows down until its context is full
            for system in systems.values():
                system.ask(turns[turn % len(turns)], paced=False)
        for condition, (silent, paced, count) in _CONDITIONS.items():
            replies: dict[str, list[dict[str, Any]]] = defaultdict(list)
            for turn in tqdm(range(count), condition, disable=None):
                audio = turns[turn % len(turns)] * np.array([1, not silent], np.float32)
                for name, system in systems.items():
                    replies[name].append(system.ask(audio, paced=paced))
            cpu_ms = {
                name: float(np.median([r["cpu_s"] for r in each])) * 1000 / _TURN_S
                for name, each in replies.items()
            }
            latency_ms = {
                name: float(np.median([r["latencies_s"] for r in each])) * 1000
                for name, each in replies.items()
            }
            p_now = {name: np.array([r["p_now"] for r in each]) for name, each in replies.items()}
            peer = next(iter(systems))
            rows += [
                Speed(
                    name,
                    condition,
                    round(cpu_ms[name], 2),
                    round(cpu_ms[peer] / cpu_ms[name], 2),
                    round(latency_ms[name], 3),
                    round(latency_ms[peer] / latency_ms[name], 2),
                    memory_mb(system.pid, "VmHWM"),
                    float(np.abs(p_now[name] - p_now[peer]).max()),
                )
                for name, system in systems.items()
            ]
    return rows


def table(rows: Sequence[Speed]) -> str:
    width = max(len(row.system) for row in rows) + 2
    lines = [
        f"{'':<{22 + width}}{'CPU ms/s':>9}{'':>7}{'latency ms':>12}{'':>7}{'peak MB':>9}{'p_now diff':>12}"
    ]
    lines += [
        f"{row.condition:<22}{row.system:<{width}}{row.cpu_ms_per_s:>9.1f}{row.times_less_cpu:>6.1f}x"
        f"{row.latency_ms:>12.2f}{row.times_sooner:>6.1f}x{row.peak_memory_mb:>9.0f}{row.p_now_difference:>12.1e}"
        for row in rows
    ]
    return "\n".join(lines)
