"""The GPU's share of a step, and the power mode that limits it."""

import re
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.model.backends.tensorrt.backend import InstalledEngine
from vap_edge.model.bundle import load_bundle
from vap_edge_bench.latency.report import Gpu, Spread


def measure(model: str, audio_file: str | Path, seconds: float) -> Gpu:
    """At the real-time pace, since a GPU that idles between hops lowers its clocks."""
    bundle = load_bundle(model)
    manifest = bundle.manifest
    clip = read_audio(audio_file, manifest.sample_rate)[:, :2]
    hops = np.resize(clip, (round(seconds / manifest.hop_s), manifest.hop_samples, clip.shape[1]))
    times = []
    with closing(InstalledEngine(bundle).open()) as backend:
        began = time.perf_counter()
        for index, hop in enumerate(hops, 1):
            time.sleep(max(began + index * manifest.hop_s - time.perf_counter(), 0))
            backend.audio[: hop.shape[1]] = hop.T
            backend.step()
            times.append(backend.last_times())
        copy_in, compute, copy_out = map(Spread.of, zip(*times, strict=True))
        return Gpu(
            platform=str(backend.platform),
            cuda_graph=backend.replays_cuda_graph,
            compute=compute,
            copy_in=copy_in,
            copy_out=copy_out,
            bytes_in=backend.copied_bytes[0],
            bytes_out=backend.copied_bytes[1],
        )


def power_mode() -> str | None:
    """None on anything but a Jetson."""
    try:
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    named = re.search(r"NV Power Mode: *(\S+)", answer.stdout)
    return named[1] if named else None
