"""What the capture thread runs: a device, or a file played at the pace of one."""

import threading
import time
from typing import Protocol

import msgspec

from vap_edge.audio.alsa import PERIOD_S, Capture, DeviceError, OverrunError, Stream
from vap_edge.audio.recording import Recording
from vap_edge.audio.ring import Problem, Ring
from vap_edge.config import AudioConfig, Config
from vap_edge.pipeline import Pipeline

STALL_S = 0.8
RETRY_S = 0.5
_POLL_S = 0.1


class Source(Protocol):
    name: str
    sample_rate: int
    channels: int
    audio: AudioConfig
    """The config with which a pipeline should read this source's channels."""

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        """Write audio until it ends or `stop` is set."""

    def close(self) -> None: ...


def pipeline_for(source: Source | Recording, config: Config) -> Pipeline:
    config = msgspec.structs.replace(config, audio=source.audio)
    return Pipeline(sample_rate=source.sample_rate, channels=source.channels, config=config)


class FileSource(Recording):
    """It never loses audio, however slow the machine, so its events are always those of `replay`."""

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        period = round(self.sample_rate * PERIOD_S)
        began = time.monotonic()
        played = 0
        for second in self.seconds():
            for start in range(0, len(second), period):
                samples = second[start : start + period]
                played += len(samples)
                due = began + played / self.sample_rate
                time.sleep(max(due - time.monotonic(), 0))
                if stop.is_set():
                    return
                ring.write(samples, due, wait=True)


class DeviceSource:
    """A device that is missing at the start is an error. One that fails later is a fault, and is retried."""

    def __init__(self, config: AudioConfig) -> None:
        # A stereo microphone's second channel is not the agent.
        agent = "none" if config.agent_channel == "auto" else config.agent_channel
        self.audio = msgspec.structs.replace(config, agent_channel=agent)
        needed = 1 + max(config.user_channel or 0, agent if isinstance(agent, int) else 0)
        self.name = config.device
        self._capture = Capture(
            self.name, Stream(config.sample_rate, config.channels or needed, config.format)
        )
        self._stream = self._capture.stream
        self.sample_rate, self.channels, _ = self._stream

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        heard = time.monotonic()  # when audio last arrived
        waiting_since: float | None = None
        broken = False
        while not stop.is_set():
            problem = None
            try:
                samples = self._capture.read(_POLL_S)
            except OverrunError:
                samples, broken = None, True
                stop.wait(PERIOD_S)  # a dead sound server can report overruns without end
            except DeviceError as error:
                samples, problem = None, Problem("device_lost", str(error))
            now = time.monotonic()
            if samples is not None:
                if broken:
                    ring.lose(max(now - heard - len(samples) / self.sample_rate, 0.0))
                ring.write(samples, now)
                heard, waiting_since, broken = now, None, False
                continue
            # Counted from the first empty read: a stall of our own is not the device's.
            waiting_since = waiting_since or now
            if problem is None and now - waiting_since > STALL_S:
                problem = Problem("device_stalled", f"{self.name}: no audio for {STALL_S} s")
            if problem is not None:
                ring.lose(now - heard, problem)
                self._reopen(stop)
                heard, waiting_since, broken = now, None, True

    def _reopen(self, stop: threading.Event) -> None:
        """Keep trying for the same device, giving the same kind of audio."""
        self._capture.close()
        while not stop.wait(RETRY_S):
            try:
                self._capture = Capture(self.name, self._stream)
            except DeviceError:
                continue
            if self._capture.stream == self._stream:
                return
            self._capture.close()

    def close(self) -> None:
        self._capture.close()
