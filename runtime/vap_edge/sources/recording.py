"""A conversation on disk: one file, or one for each speaker."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing

import msgspec
import numpy as np

from vap_edge.audio.files import AudioFile
from vap_edge.audio.samples import Samples
from vap_edge.config import AudioConfig
from vap_edge.errors import about
from vap_edge.hearing.channels import map_channels


class Recording:
    """`audio` is the config with which a pipeline should read the blocks that `seconds` yields."""

    def __init__(self, path: str, agent_path: str | None, config: AudioConfig) -> None:
        with ExitStack() as opened:
            self._file = opened.enter_context(closing(AudioFile(path)))
            self.name = self._file.name
            self.sample_rate = self._file.sample_rate
            self.channels = self._file.channels
            self.audio = config
            self._agent_file = None
            if agent_path is not None:
                self._agent_file = opened.enter_context(closing(AudioFile(agent_path)))
                config = msgspec.structs.replace(config, agent_channel="none", agent_device=None)
                self.channels = 2
                self.audio = msgspec.structs.replace(config, user_channel=0, agent_channel=1)
            with about(self.name):
                self._user_channel = map_channels(config, self._file.channels).user
            self._opened = opened.pop_all()

    @property
    def share_read(self) -> float | None:
        return self._file.share_read

    def seconds(self) -> Iterator[Samples]:
        """[sample_rate, channels] blocks. The last may be shorter."""
        blocks = self._file.seconds(self.sample_rate)
        if self._agent_file is not None:
            return self._side_by_side(blocks, self._agent_file.seconds(self.sample_rate))
        return blocks

    def _side_by_side(self, user: Iterator[Samples], agent: Iterator[Samples]) -> Iterator[Samples]:
        """The shorter file is followed by silence."""
        ended = np.zeros((0, self._file.channels), np.float32)
        for user_block, agent_block in itertools.zip_longest(user, agent, fillvalue=ended):
            block = np.zeros((max(len(user_block), len(agent_block)), 2), np.float32)
            block[: len(user_block), 0] = user_block[:, self._user_channel]
            block[: len(agent_block), 1] = agent_block.mean(axis=1)
            yield block

    def close(self) -> None:
        self._opened.close()
