"""What the capture thread runs: a device, or a file played at the pace of one."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing
from fractions import Fraction
from typing import Protocol

import msgspec
import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.config import AudioConfig, Config
from vap_edge.errors import InputError
from vap_edge.logs import Recurring
from vap_edge.model.bundle import load_bundle
from vap_edge.pipeline import Pipeline
from vap_edge.sources.alsa import Stream
from vap_edge.sources.device import Device
from vap_edge.sources.follower import Follower
from vap_edge.sources.recording import Recording
from vap_edge.sources.ring import Problem, Ring

_POLL_S = 0.1
_TICK_S = 0.04
_STOPPED_S = 1.0
# The agent's device wakes nobody, so its periods can be short, which keeps its audio fresh.
_AGENT_PERIOD_S = Fraction(1, 100)

log = logging.getLogger(__name__)


class Source(Protocol):
    name: str
    sample_rate: int
    channels: int
    audio: AudioConfig
    """The config with which a pipeline should read this source's channels."""
    busy_since: float | None
    """When `fill` last went round its loop, if that should be often."""

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        """Write audio until it ends or `stop` is set."""

    def close(self) -> None: ...


def block_length_s(config: Config) -> Fraction:
    manifest = load_bundle(config.model).manifest
    return Fraction(manifest.block_samples, manifest.sample_rate)


def open_source(path: str | None, config: Config, wait_for_device: bool = False) -> Source:
    """The file at `path`, or else the configured device, unless only `activity` messages are heard."""
    block_s = block_length_s(config)
    if path is None and config.group.source == "activity":
        return ClockSource()
    if path is None:
        return DeviceSource(config.audio, block_s, wait_for_device)
    return FileSource(path, config.audio, block_s)


def pipeline_for(source: Source | Recording, config: Config) -> Pipeline:
    config = msgspec.structs.replace(config, audio=source.audio)
    return Pipeline(sample_rate=source.sample_rate, channels=source.channels, config=config)


class FileSource(Recording):
    """It never loses audio, however slow the machine, so its events are always those of `replay`."""

    def __init__(self, path: str, config: AudioConfig, block_s: Fraction) -> None:
        super().__init__(path, None, config)
        self._block_s = block_s
        self.busy_since: float | None = None

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        began = time.monotonic()
        played, waits, late = 0, 0, Recurring(log)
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
                waits = 0 if ring.has_room(len(samples)) else waits + 1
                if waits * self._block_s > _STOPPED_S:  # for longer than a pipe's burst lasts
                    late.warn(f"the model can't keep up with {self.name}: its events are late, but complete")
                ring.write(samples, due, wait=True)


class ClockSource:
    """Silence at the pace of the system's clock, which gives `activity` messages their stream times."""

    name = "activity messages"
    sample_rate = 16_000
    channels = 1
    audio = AudioConfig()
    busy_since: float | None = None

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        silence = np.zeros((round(_TICK_S * self.sample_rate), 1), np.float32)
        due = time.monotonic() + _TICK_S
        while not stop.wait(due - time.monotonic()):
            self.busy_since = now = time.monotonic()
            if now - due > _STOPPED_S:  # the process was stopped, and can't say when each message came
                ring.lose(now - due)
                due = now
            ring.write(silence, due)
            due += _TICK_S

    def close(self) -> None:
        pass


class DeviceSource:
    """The microphone, and the agent's device if it has one. While either has failed, all audio is lost."""

    def __init__(self, config: AudioConfig, block_s: Fraction, wait: bool) -> None:
        self.name = config.device
        self.busy_since: float | None = None
        self._user_channel = config.user_channel or 0
        self._agent_channel = config.agent_channel if isinstance(config.agent_channel, int) else 0
        self._follower: Follower | None = None

        def device(name: str, last_channel: int, channels: int | None, block_s: Fraction) -> Device:
            wanted = Stream(config.sample_rate, channels or last_channel + 1, config.format)
            device = opened.enter_context(closing(Device(name, wanted, last_channel + 1, block_s, wait)))
            if device.stream.channels <= last_channel:
                raise InputError(
                    f"'{name}' has {device.stream.channels} channel(s), counted from 0, and no channel "
                    f"{last_channel}: change audio.user_channel or audio.agent_channel in the config"
                )
            return device

        with ExitStack() as opened:
            if config.agent_device is None:
                last_channel = max(self._user_channel, self._agent_channel)
                self._devices = [device(self.name, last_channel, config.channels, block_s)]
                self.sample_rate, self.channels, _ = self._devices[0].stream
                # A stereo microphone's second channel is not the agent.
                agent = "none" if config.agent_channel == "auto" else config.agent_channel
                self.audio = msgspec.structs.replace(config, agent_channel=agent)
            else:
                self._devices = [
                    device(self.name, self._user_channel, config.channels, block_s),
                    device(config.agent_device, self._agent_channel, None, _AGENT_PERIOD_S),
                ]
                self.sample_rate, self.channels, self.audio = self._devices[0].stream.sample_rate, 2, config
                self._follower = Follower(self._devices[1].stream.sample_rate, self.sample_rate)
            self._opened = opened.pop_all()

    def fill(self, ring: Ring, stop: threading.Event) -> None:
        accounted = time.monotonic()  # up to when audio has been either written or reported lost
        reported: Problem | None = None
        while not stop.is_set():
            samples = self.read()
            self.busy_since = now = time.monotonic()
            problem = self.problem
            if problem and problem != reported:
                ring.lose(now - accounted, problem)
                accounted = now
            reported = problem
            if samples is None or problem:
                continue
            if self._devices[0].broken or self._devices[-1].broken:
                ring.lose(max(now - accounted - len(samples) / self.sample_rate, 0.0))
                self._devices[0].broken = self._devices[-1].broken = False
                if self._follower:
                    self._follower.restart()
            ring.write(samples, now)
            accounted = now

    @property
    def problem(self) -> Problem | None:
        return self._devices[0].problem or self._devices[-1].problem

    def read(self) -> Samples | None:
        """What has been captured, as [n, channels], or None if nothing comes soon."""
        samples = self._devices[0].read(_POLL_S)
        if self._follower is None:
            return samples
        played = self._devices[1].read(0)
        count = 0 if samples is None else len(samples)
        agent = self._follower.follow(
            None if played is None else played[:, self._agent_channel].copy(), count
        )
        return None if samples is None else np.stack([samples[:, self._user_channel], agent], axis=1)

    def close(self) -> None:
        self._opened.close()
