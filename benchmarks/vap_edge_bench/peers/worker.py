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
"""Takes [samples, channels]. At a hop's end it returns the user's `p_now`; Smart Turn gives its verdicts."""


def _ours(model: str, channels: int = 2) -> Push:
    from vap_edge.messages import Frame
    from vap_edge.pipeline import Pipeline

    pipeline = Pipeline(model, SAMPLE_RATE, channels)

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
    unpushed: list[NDArray[np.float32]] = []

    def answer(request: Request) -> Request:
        audio = np.concatenate([*unpushed, np.load(request["audio"])])
        size = request.get("block_samples", BLOCK_SAMPLES)
        *blocks, rest = np.split(audio, range(size, len(audio) + 1, size))
        unpushed[:] = [rest]
        p_now, latencies_s, steps_s = [], [], []
        began, cpu_before_s = time.perf_counter(), time.process_time()
        for index, block in enumerate(blocks):
            if request["paced"]:
                time.sleep(max(began + index * size / SAMPLE_RATE - time.perf_counter(), 0))
            cpu, wall = time.process_time(), time.perf_counter()
            result = push(block)
            wall = time.perf_counter() - wall
            steps_s.append(time.process_time() - cpu)
            if result is not None:
                p_now.append(result)
                latencies_s.append(wall)
        return {
            "whole_cpu_s": time.process_time() - cpu_before_s,
            "cpu_s": sum(steps_s),
            "longest_cpu_s": max(steps_s),
            "latencies_s": latencies_s,
            "p_now": p_now,
        }

    return answer


def _smart_turn() -> Callable[[NDArray[np.float32]], float]:
    """Gives the chance that a recording ends with the end of a turn."""
    import asyncio

    from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
    from pipecat.metrics.metrics import TurnMetricsData

    analyzer = LocalSmartTurnAnalyzerV3()
    analyzer.set_sample_rate(SAMPLE_RATE)

    def judge(audio: NDArray[np.float32]) -> float:
        analyzer.clear()
        analyzer.append_audio((audio.clip(-1, 1) * 32767).astype(np.int16).tobytes(), True)
        _, verdict = asyncio.run(analyzer.analyze_end_of_turn())
        assert isinstance(verdict, TurnMetricsData)
        return verdict.probability

    return judge


def _silero_and_smart_turn() -> Push:
    """Silero's bare ONNX model on each 512 samples, and Smart Turn's verdict 200 ms into each pause."""
    from collections import deque
    from importlib.resources import files

    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    silero = ort.InferenceSession(str(files("pipecat.audio.vad.data") / "silero_vad.onnx"), options)
    window, state = np.zeros((1, 64 + 512), np.float32), np.zeros((2, 1, 128), np.float32)
    rate, judge = np.array(SAMPLE_RATE), _smart_turn()
    recent: deque[NDArray[np.float32]] = deque(maxlen=8 * SAMPLE_RATE // 512)
    pause_blocks = silent_blocks = round(0.2 * SAMPLE_RATE / 512)

    def push(block: NDArray[np.float32]) -> float | None:
        nonlocal state, silent_blocks
        recent.append(block)
        window[0, :64], window[0, 64:] = window[0, -64:], block[:, 0]
        voice, state = silero.run(None, {"input": window, "state": state, "sr": rate})
        silent_blocks = 0 if voice.item() >= 0.5 else silent_blocks + 1
        return judge(np.concatenate(list(recent))) if silent_blocks == pause_blocks else None

    return push


def _host(package: str, options: dict[str, Any]) -> Callable[[Request], Request]:
    if package != "pipecat-ai":
        return _timer(_maai(**options) if package == "maai" else _ours(**options))
    if options.get("listening"):
        return _timer(_silero_and_smart_turn())
    judge = _smart_turn()
    return lambda request: {"probability": judge(np.load(request["audio"]))}


def _version(package: str) -> str:
    from importlib.metadata import version

    return version(package)


def main() -> None:
    # Peers print as they please, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    package, options = sys.argv[1], json.loads(sys.argv[2])
    answer = _host(package, options)
    print(json.dumps({"version": "" if package == "vap-edge" else _version(package)}), file=replies)
    for line in sys.stdin:
        print(json.dumps(answer(json.loads(line))), file=replies)


if __name__ == "__main__":
    main()
