"""A tape as plain audio, for the commands that take recordings."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from vap_edge.audio import formats
from vap_edge.audio.files import AudioFile, Sound, in_seconds, is_tape
from vap_edge.audio.samples import Samples, check_rate, check_values
from vap_edge.config import load_config
from vap_edge.errors import InputError
from vap_edge.hearing.channels import map_channels
from vap_edge.hearing.playback import Playback
from vap_edge.ipc.wire import decode_request
from vap_edge.requests import Agent, AgentAudio, Reset
from vap_edge.tape.format import Heard, Lost, Sent
from vap_edge.tape.reader import TapeReader

_BLOCKS_PER_S = 100


class TapeSound:
    """A `Sound` of every channel that was captured. Lost audio is left out."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._tape = TapeReader(path)
        self.sample_rate = check_rate(self._tape.header.sample_rate)
        self.channels = self._tape.header.channels

    def _samples(self, entry: Heard) -> Samples:
        samples = formats.decode(entry.pcm, entry.format, self._tape.header.channels)
        check_values(samples)
        return samples

    def _pieces(self) -> Iterator[Samples]:
        return (self._samples(entry) for entry in self._tape.entries() if isinstance(entry, Heard))

    def seconds(self, sample_rate: int) -> Iterator[Samples]:
        empty = True
        for second in in_seconds(self._pieces(), self.channels, self.sample_rate, sample_rate):
            empty &= not len(second)
            yield second
        if empty:
            raise InputError(f"{self.name} is a tape with no audio: record it again")

    def close(self) -> None:
        self._tape.close()


class TapedConversation(TapeSound):
    """The user, and the agent if it was captured or streamed. Gaps are silent, to keep `replay`'s times."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._user, self._agent = map_channels(load_config(self._tape.header.config).audio, self.channels)
        self._block = np.zeros(self.sample_rate // _BLOCKS_PER_S, np.float32)
        self._playback = Playback(self._block, self.sample_rate)
        self._played = self._block[:0]
        self.channels = 1 if self._agent is None and not _streams_audio(path) else 2

    def _pieces(self) -> Iterator[Samples]:
        for entry in self._tape.entries():
            if isinstance(entry, Heard):
                yield self._sides(self._samples(entry))
            elif isinstance(entry, Lost):
                lost = round(entry.seconds * self.sample_rate)
                for start in range(0, lost, self.sample_rate):
                    shape = min(lost - start, self.sample_rate), self._tape.header.channels
                    yield self._sides(np.zeros(shape, np.float32))
            elif isinstance(entry, Sent) and self._agent is None:
                with suppress(InputError):  # the service refused it too
                    self._take(entry.line)

    def _take(self, line: bytes) -> None:
        match decode_request(line):
            case AgentAudio(pcm=pcm, sample_rate=sample_rate):
                self._playback.queue(pcm, sample_rate, 0.0)
            case Agent(speaking=False) | Reset():
                self._playback.stop()

    def _sides(self, samples: Samples) -> Samples:
        if self._agent is not None:
            return samples[:, [self._user, self._agent]]
        while len(self._played) < len(samples):
            self._playback.play()
            self._played = np.concatenate((self._played, self._block))
        agent, self._played = np.split(self._played, [len(samples)])
        return np.stack((samples[:, self._user], agent), axis=1)[:, : self.channels]


def _streams_audio(path: Path) -> bool:
    with closing(TapeReader(path)) as tape:
        return any(isinstance(entry, Sent) and b'"agent_audio"' in entry.line for entry in tape.entries())


def open_conversation(path: Path) -> Sound:
    return TapedConversation(path) if is_tape(path) else AudioFile(path)
