"""What the starting model heard in a recording, and how each pause ended. It is kept, so runs can resume."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.files import is_tape
from vap_edge.audio.samples import INT16_STEP, Samples
from vap_edge.errors import InputError
from vap_edge.ipc.wire import decode_request
from vap_edge.labels.audio import SAMPLE_RATE
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import MIN_PAUSE_S, Pause
from vap_edge.messages import Frame
from vap_edge.model.bundle import load_bundle, sha256
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Transcript
from vap_edge.tape.format import Sent
from vap_edge.tape.reader import TapeReader
from vap_edge.turns.pauses import LONGEST_PAUSE_S, PauseWatch, WatchedPause
from vap_edge.words.tokens import tokens_of
from vap_edge_bench.accuracy.transcripts import Transcripts
from vap_edge_export.progress import progress
from vap_edge_export.training.site.playing import HOP_S, Frames, Models, hop_at, playing
from vap_edge_export.training.site.sources import Source

log = logging.getLogger(__name__)

# A voice is heard for a little longer than its last word lasts.
_WORDS_SLACK_S = 0.3


class HeardPause(msgspec.Struct):
    start_s: float
    ends_turn: bool
    hop: int
    """Where it is scored: 200 ms in, or just before the agent's voice gives the answer away."""
    shift: float
    """The starting model's, there."""
    tokens: list[str] = []
    """The turn's words so far, where they are known."""


@dataclass(frozen=True)
class Visit:
    """One recording. Its audio and activity stay on disk."""

    source: Source
    stem: Path
    """Of its files in the cache."""
    pauses: list[HeardPause]

    def audio(self, start: int, count: int) -> Samples:
        """The user's, less the echo, by sample. Outside the recording is silence."""
        before = min(max(-start, 0), count)
        pcm = np.fromfile(self.stem.with_suffix(".pcm"), "<i2", count - before, offset=2 * max(start, 0))
        return np.pad(pcm * INT16_STEP, (before, count - before - len(pcm))).astype(np.float32)

    def activity(self) -> NDArray[np.bool_]:
        """[frames, 2] on the label grid: from labels, or else as it was heard."""
        return np.load(self.stem.with_suffix(".npy"), "r")


def _keep_audio(pipeline: Pipeline, frame: Frame, file: BinaryIO) -> None:
    samples = pipeline.user_audio(frame.t - HOP_S, frame.t)
    file.seek(2 * (round(frame.t * SAMPLE_RATE) - len(samples)))  # past any audio that was lost
    file.write(np.rint(samples / INT16_STEP).astype("<i2").tobytes())


def _settled(watched: list[WatchedPause]) -> Iterator[Pause]:
    """A pause is left out if the recording stopped before it was clear how it would end."""
    for pause in watched:
        if pause.went_on_s is not None:
            yield Pause(pause.start, pause.start + pause.went_on_s, ends_turn=False)
        elif pause.agent_s is not None or pause.watched_s > LONGEST_PAUSE_S - HOP_S:
            yield Pause(pause.start, pause.start + pause.watched_s, ends_turn=True)


def _taped_transcripts(path: Path) -> Iterator[tuple[float, Transcript]]:
    with closing(TapeReader(path)) as tape:
        for entry in tape.entries():
            with suppress(InputError):  # the service refused it too
                if isinstance(entry, Sent) and isinstance(request := decode_request(entry.line), Transcript):
                    yield entry.t, request


def _texts(path: Path, labels: Conversation | None) -> list[tuple[float, str]]:
    """In order, each with the time up to which it covers the speech."""
    script = Transcripts()(labels) if labels else []
    if not script and is_tape(path):
        script = [*_taped_transcripts(path)]
    texts = [
        (t if said.end is None else min(said.end, t), said.text)
        for t, said in script
        if isinstance(said, Transcript)
    ]
    return sorted(texts, key=lambda text: text[0])


def _scored(
    pauses: list[Pause], rows: NDArray[np.float32], texts: list[tuple[float, str]]
) -> Iterator[HeardPause]:
    ends_s = np.array([end_s for end_s, _ in texts])
    for start_s, end_s, ends_turn in pauses:
        first, hop = hop_at(start_s), hop_at(start_s + MIN_PAUSE_S)
        if hop >= len(rows) or np.isnan(rows[first : hop + 1]).any():
            continue
        if (answered := rows[first + 1 : hop + 1, 1] >= 0.5).any():
            hop = first + int(answered.argmax())
        earliest, after = np.searchsorted(ends_s, [start_s - _WORDS_SLACK_S, end_s])
        tokens = tokens_of(texts[after - 1][1]) if earliest < after else []
        yield HeardPause(float(start_s), ends_turn, hop, float(rows[hop, 2]), tokens)


def _listen(source: Source, models: Models, stem: Path) -> list[HeardPause]:
    labels, frames, watch, watched = source.labels(), Frames(), PauseWatch(), []
    with (
        playing(source.path, labels, models) as (pipeline, messages),
        stem.with_suffix(".pcm").open("wb") as audio,
    ):
        for message in messages:
            frames.follow(message)
            if pause := watch.follow(message):
                watched.append(pause)
            if isinstance(message, Frame):
                _keep_audio(pipeline, message, audio)
    watched += filter(None, [watch.finish()])
    rows = frames.rows()
    heard = np.repeat(rows[:, :2] >= 0.5, round(HOP_S * LABEL_RATE_HZ), axis=0)
    np.save(stem.with_suffix(".npy"), heard if labels is None or labels.activity is None else labels.activity)
    pauses = labels.pauses if labels else list(_settled(watched))
    return list(_scored(pauses, rows, _texts(source.path, labels)))


def listen(sources: list[Source], models: Models, cache: Path) -> list[Visit]:
    """Copies of a recording count once, so that none is both trained on and held out."""
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    hearer = version("vap-edge"), load_bundle(models.bundle).manifest.hashes, sha256(models.text)
    visits: dict[str, Visit] = {}
    for source in progress(sources, "listening to the recordings"):
        content = sha256(source.path)
        if content in visits:
            log.warning("%s is left out, as it is a copy of %s", source.path, visits[content].source.path)
            continue
        key = hearer, content, [*map(sha256, source.annotations)], source.pauses, source.user
        stem = cache / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        done = stem.with_suffix(".json")
        if not done.exists():
            stem.write_bytes(msgspec.json.encode(_listen(source, models, stem)))
            stem.replace(done)
        visits[content] = Visit(source, stem, msgspec.json.decode(done.read_bytes(), type=list[HeardPause]))
    return list(visits.values())
