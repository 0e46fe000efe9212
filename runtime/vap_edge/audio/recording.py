"""A conversation on disk: one file, or one for each speaker."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing

import msgspec
import numpy as np

from vap_edge.audio.files import AudioFile
from vap_edge.audio.samples import Samples
from vap_edge.config import AudioConfig
from vap_edge.errors import InputError
from vap_edge.hearing.channels import map_channels

# Copies can differ: a converter dithers each channel by itself, to 8 bits at worst, and so may a codec.
_DITHER_POWER = 5e-5
_CODEC_SHARE = 1e-3
_CLEAR_OF_DITHER = 10

log = logging.getLogger(__name__)


class Recording:
    """`audio` is the config with which a pipeline should read the blocks that `seconds` yields."""

    def __init__(self, path: str, agent_path: str | None, config: AudioConfig) -> None:
        with ExitStack() as opened:
            self._file = opened.enter_context(closing(AudioFile(path)))
            self.name = self._file.name
            self.sample_rate = self._file.sample_rate
            self.channels = self._file.channels
            self.length_s = self._file.length_s
            self.audio = config
            self._agent_file = None
            if agent_path is not None:
                self._agent_file = opened.enter_context(closing(AudioFile(agent_path)))
                config = msgspec.structs.replace(config, agent_channel="none", agent_device=None)
                self.channels = 2
                self.audio = msgspec.structs.replace(config, user_channel=0, agent_channel=1)
            try:
                self._user_channel, self._agent_channel = map_channels(config, self._file.channels)
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from error
            self._opened = opened.pop_all()

    def seconds(self) -> Iterator[Samples]:
        """[sample_rate, channels] blocks. The last may be shorter."""
        blocks = self._file.seconds(self.sample_rate)
        if self._agent_file is not None:
            return self._side_by_side(blocks, self._agent_file.seconds(self.sample_rate))
        if self.channels == 2 and self.audio.agent_channel == "auto":
            return self._without_copy(blocks)
        return blocks

    def _side_by_side(self, user: Iterator[Samples], agent: Iterator[Samples]) -> Iterator[Samples]:
        """The shorter file is followed by silence."""
        ended = np.zeros((0, self._file.channels), np.float32)
        for user_block, agent_block in itertools.zip_longest(user, agent, fillvalue=ended):
            block = np.zeros((max(len(user_block), len(agent_block)), 2), np.float32)
            block[: len(user_block), 0] = user_block[:, self._user_channel]
            block[: len(agent_block), 1] = agent_block.mean(axis=1)
            yield block

    def _without_copy(self, blocks: Iterator[Samples]) -> Iterator[Samples]:
        """Recorders often save one microphone on both channels. That copy is not the agent."""
        noticed = False
        for block in blocks:
            power, difference = np.mean(block[:, 0] ** 2), np.mean((block[:, 0] - block[:, 1]) ** 2)
            if difference > _DITHER_POWER + _CODEC_SHARE * power:
                yield block
                yield from blocks
                return
            if not noticed and power > _CLEAR_OF_DITHER * difference:
                log.info("%s has the same audio on both channels: taking it as the user alone", self.name)
                noticed = True
            if noticed:
                block[:, self._agent_channel] = 0
            yield block

    def close(self) -> None:
        self._opened.close()
