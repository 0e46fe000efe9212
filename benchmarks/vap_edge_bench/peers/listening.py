"""What it costs to listen at the real-time pace, beside Silero with Smart Turn. The systems take turns."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

from vap_edge.audio.files import read_audio
from vap_edge.audio.samples import Samples
from vap_edge.errors import InputError
from vap_edge.model.bundle import load_bundle
from vap_edge_bench.peers.black_box import BlackBox
from vap_edge_bench.peers.silero import HOP_SAMPLES
from vap_edge_bench.peers.worker import SAMPLE_RATE

_SCENE_S, _TURNS = 15, 3
_HISS_DB = -60


class Cost(msgspec.Struct):
    system: str
    scene: str
    cpu_percent: float
    """Of one core, with the cost of sleeping between blocks."""
    times_peer: float
    longest_step_ms: float
    """In CPU time. Someone talks after the room has been empty, so that scene has the worst catch-up."""


def _scenes(speech: Path) -> dict[str, Samples]:
    talk = read_audio(speech, SAMPLE_RATE)[-_SCENE_S * SAMPLE_RATE :, :1]
    if len(talk) < _SCENE_S * SAMPLE_RATE:
        raise InputError(f"{speech} is too short: give --speech a recording of {_SCENE_S} s or more")
    hiss = np.random.default_rng(0).normal(0, 10 ** (_HISS_DB / 20), talk.shape).astype(np.float32)
    return {"empty room": hiss, "someone talking": talk}


def compare(python: str, models: Sequence[str], speech: Path) -> list[Cost]:
    scenes, manifests = _scenes(speech), [load_bundle(model).manifest for model in models]
    rows = []
    with ExitStack() as stack:
        # Each is given blocks of its own length, so that none is woken for nothing.
        peer = BlackBox(stack, python, "pipecat-ai", listening=True)
        systems = [(f"Silero and Smart Turn (Pipecat {peer.version})", peer, HOP_SAMPLES)]
        for model, manifest in zip(models, manifests, strict=True):
            ours = BlackBox(stack, sys.executable, "vap-edge", model=model, channels=1)
            systems.append((f"{Path(model).name} ({manifest.precision})", ours, manifest.block_samples))
        for _, system, block in systems:
            for audio in reversed(scenes.values()):
                system.ask(audio, paced=False, block_samples=block)
        for scene, audio in scenes.items():
            turns = [
                [system.ask(turn, paced=True, block_samples=block) for _, system, block in systems]
                for turn in tqdm(np.split(audio, _TURNS), scene, disable=None)
            ]
            replies = list(zip(*turns, strict=True))
            percents = [100 * sum(reply["whole_cpu_s"] for reply in each) / _SCENE_S for each in replies]
            for (name, *_), each, percent in zip(systems, replies, percents, strict=True):
                longest_ms = 1000 * max(reply["longest_cpu_s"] for reply in each)
                rows.append(
                    Cost(
                        name, scene, round(percent, 2), round(percent / percents[0], 2), round(longest_ms, 1)
                    )
                )
    return rows


def table(rows: Sequence[Cost]) -> str:
    width = max(len(row.system) for row in rows) + 2
    lines = [f"{'':<{18 + width}}{'% of a core':>11}{'':>8}{'longest step, ms':>18}"]
    lines += [
        f"{row.scene:<18}{row.system:<{width}}{row.cpu_percent:>11.2f}{row.times_peer:>7.2f}x"
        f"{row.longest_step_ms:>18.1f}"
        for row in rows
    ]
    return "\n".join(lines)
