"""Hosts one system in a process of its own, answering a JSON line with a JSON line.

A peer's Python runs this file by its path, so it imports nothing of ours unless it is hosting us. Other
imports are late too, so that a system's peak memory is its own.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
BLOCK_SAMPLES = 320
Request = dict[str, Any]
Push = Callable[[NDArray[np.float32]], float | None]
"""Takes a [320, 2] block; at a hop's end, returns the user's `p_now`."""


def _ours(model: str) -> Push:
    from vap_edge.messages import Frame
    from vap_edge.pipeline import Pipeline

    pipeline = Pipeline(model, SAMPLE_RATE, 2)

    def push(block: NDArray[np.float32]) -> float | None:
        frames = [message for message in pipeline.push(block) if isinstance(message, Frame)]
        return frames[-1].p_now[0] if frames and frames[-1].p_now else None

    return push


def _maai(checkpoint: str, cpc: str, hop_samples: int, context_s: float) -> Push:
    import torch
    from maai import Maai, MaaiInput

    torch.set_num_threads(1)
    inputs = MaaiInput.Chunk(), MaaiInput.Chunk()
    rate_hz = SAMPLE_RATE // hop_samples
    model = Maai("vap", "en", *inputs, rate_hz, context_s, cpc_model=cpc, local_model=checkpoint)
    pushed = 0

    def push(block: NDArray[np.float32]) -> float | None:
        nonlocal pushed
        model.process(block[:, 0], block[:, 1])
        pushed += len(block)
        return model.get_result()["p_now"][0] if pushed % hop_samples < len(block) else None

    return push


def _timer(push: Push) -> Callable[[Request], Request]:
    """One stopwatch for every system. The stream carries on from one request to the next."""

    def answer(request: Request) -> Request:
        blocks = np.load(request["audio"]).reshape(-1, BLOCK_SAMPLES, 2)
        p_now, latencies_s, cpu_s = [], [], 0.0
        began = time.perf_counter()
        for index, block in enumerate(blocks):
            if request["paced"]:
                time.sleep(max(began + index * BLOCK_SAMPLES / SAMPLE_RATE - time.perf_counter(), 0))
            cpu, wall = time.process_time(), time.perf_counter()
            result = push(block)
            wall = time.perf_counter() - wall
            cpu_s += time.process_time() - cpu
            if result is not None:
                p_now.append(result)
                latencies_s.append(wall)
        return {"cpu_s": cpu_s, "latencies_s": latencies_s, "p_now": p_now}

    return answer


def _smart_turn() -> Callable[[Request], Request]:
    import asyncio

    from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
    from pipecat.metrics.metrics import TurnMetricsData

    analyzer = LocalSmartTurnAnalyzerV3()
    analyzer.set_sample_rate(SAMPLE_RATE)

    def answer(request: Request) -> Request:
        analyzer.clear()
        analyzer.append_audio(
            (np.load(request["audio"]).clip(-1, 1) * 32767).astype(np.int16).tobytes(), True
        )
        _, verdict = asyncio.run(analyzer.analyze_end_of_turn())
        assert isinstance(verdict, TurnMetricsData)
        return {"probability": verdict.probability}

    return answer


def _version(package: str) -> str:
    from importlib.metadata import version

    return version(package)


def main() -> None:
    # Peers print as they please, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    package, options = sys.argv[1], json.loads(sys.argv[2])
    if package == "pipecat-ai":
        answer = _smart_turn()
    else:
        answer = _timer(_maai(**options) if package == "maai" else _ours(**options))
    print(json.dumps({"version": "" if package == "vap-edge" else _version(package)}), file=replies)
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), file=replies)


if __name__ == "__main__":
    main()
