"""Prometheus metrics, for fleets. They hold counts and times, never audio or words."""

import time
from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    start_http_server,
)
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from vap_edge.errors import VapEdgeError
from vap_edge.ipc.server import Server
from vap_edge.messages import Error, Fault, Frame, Gap, Group, Recovered
from vap_edge.service.inference import Batch
from vap_edge.turns.pauses import PauseWatch

_LAG_BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0)
_WAIT_BUCKETS_S = (0.3, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0)


class _Refusals(Collector):
    def __init__(self, server: Server) -> None:
        self._server = server
        self.by_pipeline = 0

    def collect(self) -> Iterator[CounterMetricFamily]:
        messages, clients = self._server.refused_lines + self.by_pipeline, self._server.turned_away
        yield CounterMetricFamily(
            "vap_edge_refused_messages", "Clients' messages that were dropped", messages
        )
        yield CounterMetricFamily("vap_edge_refused_clients", "Clients refused or disconnected", clients)


class Metrics:
    """Serves /metrics from a thread of its own until it is closed."""

    def __init__(self, address: str, port: int) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._frames = Counter("vap_edge_frames", "Hops processed", registry=registry)
        self._events = Counter("vap_edge_events", "Events sent", ["type"], registry=registry)
        self._lost = Counter("vap_edge_lost_audio_seconds", "Audio that was lost", registry=registry)
        self._faults = Gauge("vap_edge_fault", "1 while a fault is open", ["code"], registry=registry)
        self._clients = Gauge("vap_edge_clients", "Connected clients", registry=registry)
        self._leak = Gauge("vap_edge_echo_leak", "1 if the microphone hears the agent", registry=registry)
        self._watch = PauseWatch()
        self._pauses = Counter("vap_edge_pauses", "Visitors' mid-turn pauses", registry=registry)
        self._cut_offs = Counter("vap_edge_cut_offs", "Those in which take_turn came", registry=registry)
        self._wait = Histogram(
            "vap_edge_wait_seconds",
            "From a turn's end to take_turn",
            buckets=_WAIT_BUCKETS_S,
            registry=registry,
        )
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

    def watch(self, server: Server) -> None:
        """Call before `observe`."""
        self._clients.set_function(lambda: server.client_count)
        self._refusals = _Refusals(server)
        self._registry.register(self._refusals)

    def observe(self, batch: Batch) -> None:
        self._leak.set(batch.summary.echo == "leak")
        if batch.answer and isinstance(batch.answer[1], Error):
            self._refusals.by_pipeline += 1
        for message in batch.messages:
            if pause := self._watch.follow(message):
                self._pauses.inc(pause.mid_turn_count)
                self._cut_offs.inc(pause.is_cut_off)
                if pause.wait_s is not None:
                    self._wait.observe(pause.wait_s)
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
