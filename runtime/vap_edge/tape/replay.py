"""Running audio files or a tape through a pipeline at full speed, for `replay` and `plot`."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vap_edge.audio import formats
from vap_edge.audio.files import is_tape
from vap_edge.audio.samples import Samples
from vap_edge.config import Config, ConfigLike, load_config, overridden
from vap_edge.config.text import changes
from vap_edge.errors import BackendError, InputError
from vap_edge.ipc import wire
from vap_edge.messages import Fault, Recovered, TimedMessage
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Request
from vap_edge.sources.capture import pipeline_for
from vap_edge.sources.recording import Recording
from vap_edge.tape.format import Entry, Heard, Lost, Sent
from vap_edge.tape.reader import TapeReader

log = logging.getLogger(__name__)


class Step(NamedTuple):
    samples: Samples
    """[n, channels], ending at the pipeline's `t`. Empty where something else caused the messages."""
    messages: list[TimedMessage]
    request: Request | None = None
    """A client's, where that was the cause."""


class Replay:
    """`options` are dotted keys, which take precedence over `config`, as its keys do over a tape's."""

    def __init__(
        self, path: str, agent_path: str | None, config: ConfigLike, options: Mapping[str, object]
    ) -> None:
        self._source: Recording | TapeReader
        with ExitStack() as opened:
            if path != "-" and is_tape(Path(path)):
                if agent_path:
                    raise InputError(f"{path} is a tape, which holds the agent too: drop {agent_path}")
                self._source = tape = opened.enter_context(closing(TapeReader(Path(path))))
                header = tape.header
                written = changes(config) if isinstance(config, Config) else config
                config = overridden(load_config(written, under=header.config), options)
                pipeline = Pipeline(sample_rate=header.sample_rate, channels=header.channels, config=config)
                if pipeline.manifest.hashes != header.model_hashes:
                    log.warning("%s was recorded with another model, so its decisions may differ", path)
            else:
                config = overridden(load_config(config), options)
                if agent_path and config.group.has_microphones:
                    raise InputError(
                        "a group is one file: put the agent on a channel of it, and set audio.agent_channel"
                    )
                self._source = opened.enter_context(closing(Recording(path, agent_path, config.audio)))
                pipeline = pipeline_for(self._source, config)
            self.pipeline = opened.enter_context(pipeline)
            self._opened = opened.pop_all()
        self._no_audio = np.zeros((0, pipeline.channels), np.float32)

    @property
    def share_done(self) -> float | None:
        """From 0 to 1, or None for a pipe."""
        return self._source.share_read

    def steps(self) -> Iterator[Step]:
        if isinstance(self._source, TapeReader):
            return map(self._apply, self._source.entries())
        return (Step(second, self.pipeline.push(second)) for second in self._source.seconds())

    def _apply(self, entry: Entry) -> Step:
        if isinstance(entry, Heard):
            return self._hear(entry)
        messages: list[TimedMessage] = []
        if isinstance(entry, Lost):
            messages = self.pipeline.skip(entry.seconds)
        elif isinstance(entry, Sent):
            try:
                request = wire.decode_request(entry.line)
                return Step(self._no_audio, self.pipeline.send(request), request)
            except InputError as error:
                log.warning("a client's message at %.2f s was refused: %s", entry.t, error)
        elif isinstance(said := wire.decode_message(entry.line), Fault | Recovered):
            messages = [said]
        return Step(self._no_audio, messages)

    def _hear(self, entry: Heard) -> Step:
        samples = formats.decode(entry.pcm, entry.format, self.pipeline.channels)
        try:
            messages = self.pipeline.push(samples)
        except BackendError:
            if not entry.failed:
                raise
        return Step(samples, [] if entry.failed else messages)

    def close(self) -> None:
        self._opened.close()
