"""A tape of pauses: the times and chances that `vap-bench tune` needs, with no audio and no words.

It is `PAUSES_MAGIC`, a `PausesHeader`, and then a `WatchedPause` for each, all packed as on any tape.
"""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from vap_edge.audio.files import PAUSES_MAGIC
from vap_edge.errors import VapEdgeError
from vap_edge.messages import Error, Hello, Message
from vap_edge.tape.format import FORMAT_VERSION, Versioned, packed
from vap_edge.tape.reader import PartReader
from vap_edge.tape.writer import create_privately
from vap_edge.turns.pauses import PauseWatch, WatchedPause

log = logging.getLogger(__name__)


class PausesHeader(Versioned):
    model: str
    hop_s: float


class PausesReader(PartReader):
    header: PausesHeader

    def __init__(self, path: Path) -> None:
        super().__init__(path, PAUSES_MAGIC, PausesHeader)

    def pauses(self) -> Iterator[WatchedPause]:
        return self.parts(WatchedPause)


def _parts(messages: Iterable[Message]) -> Iterator[PausesHeader | WatchedPause]:
    header, watch = None, PauseWatch()
    for message in messages:
        if isinstance(message, Error):
            raise VapEdgeError(message.detail)
        if isinstance(message, Hello):
            greeted, watch = PausesHeader(FORMAT_VERSION, message.model, message.hop_s), PauseWatch()
            if header is None:
                yield (header := greeted)
            elif greeted != header:
                raise VapEdgeError("the service has come back with another model: record to a new tape")
            watch.barge_in = message.barge_in
        elif message.type == "duck":  # the agent's audio may have come only after `hello`
            watch.barge_in = True
        elif message.type == "group":  # its hops are not the model's
            raise VapEdgeError("the service is facing a group: only visits by one person can be tuned")
        elif pause := watch.follow(message):
            yield pause
    if pause := watch.finish():
        yield pause


def record_pauses(messages: Iterable[Message], path: Path, enough: int) -> None:
    """From a client's messages, frames and all, until they end or `enough` pauses have been mid-turn."""
    mid_turn = others = 0
    with os.fdopen(create_privately(path), "wb") as file:
        file.write(PAUSES_MAGIC)
        try:
            for part in _parts(messages):
                file.write(packed(part))
                file.flush()  # so that it can be read meanwhile, and a kill loses nothing
                if isinstance(part, WatchedPause):
                    mid_turn, others = mid_turn + part.mid_turn_count, others + (not part.is_mid_turn)
                if mid_turn >= enough:
                    break
        finally:
            log.info("%s holds %d mid-turn pauses and %d turn ends", path, mid_turn, others)
