"""The latency figures, and their table. `--json` prints these structs as they are."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

BINS_A_DECADE = 20
_BUSY = "Stop other programs, or give the service service.cpus or service.realtime_priority."
_SLOW = "raise `threads`, or use a smaller model or a GPU."

Histogram = list[tuple[float, int]]
"""Each occupied bin's lower edge in ms, and its count. The bins are evenly spaced on a log scale."""


def histogram(seconds: Sequence[float]) -> Histogram:
    bins = np.floor(BINS_A_DECADE * np.log10(1000 * np.maximum(seconds, 1e-6)))
    occupied, counts = np.unique(bins, return_counts=True)
    return list(zip((10 ** (occupied / BINS_A_DECADE)).round(6).tolist(), counts.tolist(), strict=True))


class Spread(msgspec.Struct, frozen=True):
    p50_ms: float
    p99_ms: float
    worst_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Spread":
        return cls(*(1000 * np.percentile(seconds, (50, 99, 100))).round(4).tolist())


class Steps(msgspec.Struct, frozen=True, kw_only=True):
    """A step is all the work of one hop: resampling, the model and the decisions."""

    hops: int
    step: Spread
    step_histogram: Histogram = []
    real_time_factor: float
    """Time spent working, over the length of the audio."""
    missed_deadlines: int
    """Hops that were finished more than a hop after their audio was complete."""
    missed_by_scheduler: int = 0
    """Those of them that would have been in time, had the system run us when we were ready."""
    worst_scheduler_ms: float = 0.0
    """The longest that it held up a hop."""


class Live(msgspec.Struct, frozen=True, kw_only=True):
    """The real service, in a fresh process."""

    start_up_s: float
    """From starting the process to its `hello`."""
    capture_to_client: Spread
    capture_to_client_histogram: Histogram = []
    cpu_percent: float
    """Of one core, all threads together, with one client that takes every frame."""
    peak_memory_mb: float


class Gpu(msgspec.Struct, frozen=True, kw_only=True):
    """The parts of a step at the real-time pace, by the GPU's own clock."""

    platform: str
    cuda_graph: bool
    compute: Spread
    copy_in: Spread
    copy_out: Spread
    bytes_in: int
    bytes_out: int


class Report(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    backend: str
    precision: str
    threads: int
    hop_s: float
    sample_rate: int
    channels: int
    machine: str
    back_to_back: Steps
    paced: Steps
    service: Live
    passed: bool
    """See `meets_deadline`."""
    gpu: Gpu | None = None
    power_mode: str | None = None
    """A Jetson's, by name."""


def meets_deadline(paced: Steps, service: Live, hop_s: float) -> bool:
    """No hop was late at the real-time pace, and 99 frames in 100 reached the client within a hop."""
    return not paced.missed_deadlines and service.capture_to_client.p99_ms <= 1000 * hop_s


def _row(name: str, spread: Spread) -> str:
    return f"{name:<24}{spread.p50_ms:>9.3f}{spread.p99_ms:>9.3f}{spread.worst_ms:>10.3f}"


def _steps_row(name: str, steps: Steps) -> str:
    missed = f"{steps.missed_deadlines} of {steps.hops}"
    return f"{_row(name, steps.step)}{steps.real_time_factor:>18.4f}{missed:>18}"


def _gpu_rows(gpu: Gpu) -> list[str]:
    return [
        _row("GPU, " + ("graph replay" if gpu.cuda_graph else "plain enqueue"), gpu.compute),
        _row(f"copy in, {gpu.bytes_in} B", gpu.copy_in),
        _row(f"copy out, {gpu.bytes_out} B", gpu.copy_out),
    ]


def _causes(report: Report) -> Iterator[str]:
    for name, steps in (("back to back", report.back_to_back), ("at the real-time pace", report.paced)):
        if steps.missed_by_scheduler:
            yield (
                f"The scheduler, not the model, caused {steps.missed_by_scheduler} of the "
                f"{steps.missed_deadlines} misses {name}: it held the process up for as long as "
                f"{steps.worst_scheduler_ms:g} ms. {_BUSY}"
            )
        if slow := steps.missed_deadlines - steps.missed_by_scheduler:
            yield f"Slow steps caused {slow} of the {steps.missed_deadlines} misses {name}: {_SLOW}"
    if not report.passed and not report.paced.missed_deadlines:
        yield f"Every step was in time, but frames came late, as they do when the scheduler is busy. {_BUSY}"


def table(report: Report) -> str:
    service, gpu = report.service, report.gpu
    return "\n".join(
        [
            f"{report.model} ({report.precision}) on {report.backend}, {report.threads} thread(s), "
            f"{1000 * report.hop_s:g} ms hop; {report.channels} channel(s) at {report.sample_rate} Hz",
            report.machine,
            *([gpu.platform] if gpu else []),
            *([f"power mode: {report.power_mode or 'unknown'}"] if gpu or report.power_mode else []),
            "",
            f"{'':<24}{'p50 ms':>9}{'p99 ms':>9}{'worst ms':>10}"
            f"{'real-time factor':>18}{'missed deadlines':>18}",
            _steps_row("step, back to back", report.back_to_back),
            _steps_row("step, real-time pace", report.paced),
            *(_gpu_rows(gpu) if gpu else []),
            _row("capture to client", service.capture_to_client),
            "",
            f"{'start-up':<24}{service.start_up_s:>9.2f} s",
            f"{'peak memory':<24}{service.peak_memory_mb:>9.1f} MB",
            f"{'service CPU':<24}{service.cpu_percent:>9.2f} % of one core",
            "",
            f"{'PASS' if report.passed else 'FAIL'} against the {1000 * report.hop_s:g} ms deadline",
            *_causes(report),
        ]
    )
