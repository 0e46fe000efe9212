"""Prometheus metrics, for fleets. They hold counts and times, never audio."""

import time
from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)

from vap_edge.errors import VapEdgeError
from vap_edge.messages import Fault, Frame, Gap, Group, Recovered
from vap_edge.service.inference import Batch

_LAG_BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0)


class Metrics:
    """Serves /metrics from a thread of its own until it is closed."""

    def __init__(self, address: str, port: int) -> None:
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._frames = Counter("vap_edge_frames", "Hops processed", registry=registry)
        self._events = Counter("vap_edge_events", "Events sent", ["type"], registry=registry)
        self._lost = Counter("vap_edge_lost_audio_seconds", "Audio that was lost", registry=registry)
        self._faults = Gauge("vap_edge_fault", "1 while a fault is open", ["code"], registry=registry)
        self._clients = Gauge("vap_edge_clients", "Connected clients", registry=registry)
        self._leak = Gauge("vap_edge_echo_leak", "1 if the microphone hears the agent", registry=registry)
        self._lag = Histogram(
            "vap_edge_lag_seconds", "From capture to decision", buckets=_LAG_BUCKETS_S, registry=registry
        )
        try:
            self._server, _ = start_http_server(port, address, registry)
        except (OSError, UnicodeError) as error:
            raise VapEdgeError(
                f"cannot serve metrics on {address}, port {port} ({error}): change [metrics] in the config, "
                "or under systemd run the installer with --metrics"
            ) from error

    def count_clients_with(self, count: Callable[[], int]) -> None:
        self._clients.set_function(count)

    def observe(self, batch: Batch) -> None:
        self._leak.set(batch.summary.echo == "leak")
        for message in batch.messages:
            if isinstance(message, Frame | Group):
                self._frames.inc()
                self._lag.observe(time.monotonic() - batch.captured)
                continue
            self._events.labels(message.type).inc()
            if isinstance(message, Gap):
                self._lost.inc(message.lost_s)
            elif isinstance(message, Fault | Recovered):
                self._faults.labels(message.code).set(isinstance(message, Fault))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
