"""What the capture thread runs: a device, or a file played at the pace of one."""

import math
import threading
import time
from fractions import Fraction
from typing import Protocol

import msgspec

from vap_edge.audio.alsa import Capture, DeviceError, OverrunError, Stream
from vap_edge.audio.recording import Recording
from vap_edge.audio.ring import Problem, Ring
from vap_edge.bundle import load_bundle
from vap_edge.config import AudioConfig, Config
from vap_edge.pipeline import Pipeline

# Each period wakes a thread with cold caches, which costs more than the reading. But where a device can't
# give the period that we ask for, up to one period is added to the delay.
MAX_PERIOD_S = Fraction(1, 50)
STALL_S = 0.7
# A stalled device is given a while to come back by itself. Closing or opening one whose sound server is
# frozen stops every thread, since pyalsaaudio holds the GIL for it, so clients must hear of the fault first.
GIVE_UP_S = 3.0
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


def open_source(path: str | None, config: Config) -> Source:
    """The file at `path`, or else the configured device."""
    manifest = load_bundle(config.model).manifest
    block_s = Fraction(manifest.block_samples, manifest.sample_rate)
    return DeviceSource(config.audio, block_s) if path is None else FileSource(path, config.audio, block_s)


def pipeline_for(source: Source | Recording, config: Config) -> Pipeline:
    config = msgspec.structs.replace(config, audio=source.audio)
    return Pipeline(sample_rate=source.sample_rate, channels=source.channels, config=config)


class FileSource(Recording):
    """It never loses audio, however slow the machine, so its events are always those of `replay`."""

    def __init__(self, path: str, config: AudioConfig, block_s: Fraction) -> None:
        super().__init__(path, None, config)
        self._block_s = block_s

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        began = time.monotonic()
        played = 0
        scaled_block, scale = (self._block_s * self.sample_rate).as_integer_ratio()
        for unplayed in self.seconds():
            while len(unplayed):
                # Up to the end of the model's next block: waking any sooner would only cost CPU.
                count = math.ceil((scaled_block - played * scale % scaled_block) / scale)
                samples, unplayed = unplayed[:count], unplayed[count:]
                played += len(samples)
                due = began + played / self.sample_rate
                time.sleep(max(due - time.monotonic(), 0))
                if stop.is_set():
                    return
                ring.write(samples, due, wait=True)


class DeviceSource:
    """A device that is missing at the start is an error. One that fails later is a fault, and is retried."""

    def __init__(self, config: AudioConfig, block_s: Fraction) -> None:
        # A stereo microphone's second channel is not the agent.
        agent = "none" if config.agent_channel == "auto" else config.agent_channel
        self.audio = msgspec.structs.replace(config, agent_channel=agent)
        needed = 1 + max(config.user_channel or 0, agent if isinstance(agent, int) else 0)
        self.name = config.device
        # Periods that divide the model's block end when it does, so no audio waits.
        self._period_s = float(block_s / math.ceil(block_s / MAX_PERIOD_S))
        wanted = Stream(config.sample_rate, config.channels or needed, config.format)
        self._capture = Capture(self.name, wanted, self._period_s)
        self._stream = self._capture.stream
        self.sample_rate, self.channels, _ = self._stream
        self._accounted = 0.0  # the time up to which audio has been either written or reported lost
        self._broken = False  # the next audio does not follow on from the last

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        self._accounted = time.monotonic()
        while not stop.is_set():
            try:
                self._read_while_it_works(ring, stop)
            except DeviceError as error:
                self._report(ring, Problem("device_lost", str(error)))
            if not stop.is_set():
                self._reopen(stop)

    def _read_while_it_works(self, ring: Ring, stop: threading.Event) -> None:
        # Counted from the first empty read, so that a stall of our own is not blamed on the device.
        empty_since: float | None = None
        stalled = False
        while not stop.is_set():
            try:
                samples = self._capture.read(_POLL_S)
            except OverrunError:
                samples, self._broken = None, True
                stop.wait(self._period_s)  # a dead sound server can report overruns without end
            now = time.monotonic()
            if samples is not None:
                if self._broken:
                    ring.lose(max(now - self._accounted - len(samples) / self.sample_rate, 0.0))
                ring.write(samples, now)
                self._accounted, self._broken, empty_since, stalled = now, False, None, False
            elif empty_since is None:
                empty_since = now
            elif not stalled and now - empty_since > STALL_S:
                self._report(ring, Problem("device_stalled", f"{self.name}: no audio for {STALL_S} s"))
                empty_since, stalled = now, True
            elif now - empty_since > GIVE_UP_S:
                return

    def _report(self, ring: Ring, problem: Problem) -> None:
        now = time.monotonic()
        ring.lose(now - self._accounted, problem)
        self._accounted, self._broken = now, True

    def _reopen(self, stop: threading.Event) -> None:
        """Keep trying for the same device, giving the same kind of audio."""
        self._capture.close()
        while not stop.wait(RETRY_S):
            try:
                self._capture = Capture(self.name, self._stream, self._period_s)
            except DeviceError:
                continue
            if self._capture.stream == self._stream:
                return
            self._capture.close()

    def close(self) -> None:
        self._capture.close()
