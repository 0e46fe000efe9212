"""Plays a recording through a real pipeline, and keeps what each frame said."""

import logging
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import is_tape
from vap_edge.errors import InputError
from vap_edge.labels.audio import SAMPLE_RATE
from vap_edge.labels.conversation import Conversation
from vap_edge.messages import Frame, TimedMessage
from vap_edge.pipeline import Pipeline
from vap_edge.tape import replay
from vap_edge_bench.accuracy.cases import with_silence
from vap_edge_bench.accuracy.traces import play
from vap_edge_bench.accuracy.transcripts import agent_flags
from vap_edge_export.network.lite import HOP_SAMPLES

HOP_S = HOP_SAMPLES / SAMPLE_RATE


class Models(NamedTuple):
    bundle: Path
    text: Path


def _is_news(record: logging.LogRecord) -> bool:
    """Here a tape is meant to meet another model than its own."""
    return "another model" not in str(record.msg)


@contextmanager
def playing(
    path: Path, labels: Conversation | None, models: Models
) -> Iterator[tuple[Pipeline, Iterator[TimedMessage]]]:
    """The pipeline moves on as its messages are read. A tape keeps its own config, but for the models."""
    options = {"model": str(models.bundle.resolve()), "text_model": str(models.text.resolve())}
    if labels and labels.audio is not None and not is_tape(path):
        with Pipeline(None, SAMPLE_RATE, labels.audio.shape[1], config=options) as pipeline:
            yield pipeline, play(pipeline, with_silence(labels.audio), agent_flags(labels))
        return
    replay.log.addFilter(_is_news)
    try:
        opened = replay.Replay(
            str(path), None, None, options | {"backend": "onnxruntime", "audio.history_s": 60}
        )
    finally:
        replay.log.removeFilter(_is_news)
    with closing(opened):
        if opened.pipeline.roles.agent is None and not is_tape(path):
            raise InputError(
                f"{path} has no labels and no channel for the agent: give [user, agent], "
                f"or add {path.stem}.TextGrid"
            )
        yield opened.pipeline, (message for step in opened.steps() for message in step.messages)


def hop_at(t_s: float) -> int:
    """The hop whose end is nearest."""
    return max(round(t_s / HOP_S) - 1, 0)


class Frames:
    """A row for each hop: the user's voice, the agent's and `shift`. Hops that had no frame are NaN."""

    def __init__(self) -> None:
        self._values = array("f")

    def follow(self, message: TimedMessage) -> None:
        if isinstance(message, Frame) and (missing := 3 * hop_at(message.t) - len(self._values)) >= 0:
            user, agent = message.vad
            self._values.extend([np.nan] * missing)
            self._values.extend((user * (not message.background), agent, message.shift or 0.0))

    def rows(self) -> NDArray[np.float32]:
        return np.array(self._values, np.float32).reshape(-1, 3)
