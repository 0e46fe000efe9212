"""Timing the real service from outside, as a client of its socket."""

import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from vap_edge.audio.samples import Samples
from vap_edge.errors import VapEdgeError
from vap_edge.messages import Frame, Hello
from vap_edge.service.child import ChildService
from vap_edge_bench.latency import process
from vap_edge_bench.latency.report import Live, Spread, histogram

# The service exits at the end of its input, and must still be there when we read its memory.
_TAIL_S = 10


def measure(audio: Samples, sample_rate: int, options: list[str]) -> Live:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.wav")
        soundfile.write(path, np.pad(audio, ((0, _TAIL_S * sample_rate), (0, 0))), sample_rate, "FLOAT")
        launched = time.monotonic()
        with ChildService("--input", path, "--wait-for-subscriber", *options) as service:
            return _watch(service, launched, len(audio) / sample_rate)


def _watch(service: ChildService, launched: float, seconds: float) -> Live:
    pid = service.process.pid
    delays_s = []
    with service.connect(frames=True) as client:
        for message in client:
            now = time.monotonic()
            if isinstance(message, Hello):
                ready, cpu_when_ready_s = now, time.clock_gettime(process.cpu_clock(pid))
            elif isinstance(message, Frame) and message.captured is not None:
                delays_s.append(now - message.captured)
                if message.t >= seconds:
                    cpu_s = time.clock_gettime(process.cpu_clock(pid)) - cpu_when_ready_s
                    return Live(
                        start_up_s=round(ready - launched, 3),
                        capture_to_client=Spread.of(delays_s),
                        capture_to_client_histogram=histogram(delays_s),
                        cpu_percent=round(100 * cpu_s / message.t, 2),
                        peak_memory_mb=process.memory_mb(pid, "VmHWM"),
                    )
    raise VapEdgeError(f"the service stopped early: {service.log()}")
