"""Switchboard's timed words: `conversation, speaker, start, end, word` rows in an xz-compressed TSV."""

import csv
import lzma
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vap_edge.labels.annotations import Segment, Speakers, activity, bridge
from vap_edge.model.objective import LABEL_RATE_HZ

_NOT_A_WORD = re.compile(r"\[(?!laughter-).*\]|<.*>")


def read_calls(path: Path) -> dict[str, Speakers]:
    """Each call's words, by speaker. Noises and bare laughter are left out."""
    calls: dict[str, Speakers] = {}
    with lzma.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        next(rows)
        for call, speaker, start, end, word in rows:
            if not _NOT_A_WORD.fullmatch(word):
                words = calls.setdefault(call, {"A": [], "B": []})[speaker]
                words.append(Segment(float(start), float(end), word))
    return calls


def spoken_text(words: list[Segment]) -> str:
    """Words as they sound, without the transcribers' marks for laughter, variants and unsaid parts."""
    text = " ".join(word.text for word in words).replace("um-hum", "mm-hmm")
    text = re.sub(r"\[laughter-(\S+)\]", r"\1", text)
    return " ".join(re.sub(r"\[\S*?\]|_1|[{}]|-(?= |$)", "", text).split())


def call_activity(call: Speakers) -> NDArray[np.bool_]:
    """[frames, 2] on the label grid. Gaps of up to 100 ms between words count as speech."""
    frames = round(max(word.end_s for words in call.values() for word in words) * LABEL_RATE_HZ)
    return np.stack([bridge(activity(words, LABEL_RATE_HZ, frames), 5) for words in call.values()], axis=1)
