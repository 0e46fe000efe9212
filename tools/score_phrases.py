"""Do the same words score lower in mid-question than at a question's end?

Usage: score_phrases.py FOLDER MODEL. Each pair of recordings is cut after the short one's last word.
"""

import sys
from pathlib import Path

import numpy as np

from vap_edge.audio.files import read_audio
from vap_edge.config import Config
from vap_edge.labels.annotations import read_annotations
from vap_edge.labels.conversation import SAMPLE_RATE, Conversation
from vap_edge.labels.pauses import MIN_PAUSE_S, append_silence
from vap_edge_bench.accuracy.statistics import estimate
from vap_edge_bench.accuracy.traces import Tracer


def word_ends(path: Path) -> list[float]:
    return [word.end_s for word in read_annotations(path)[path.stem]["words"]]


def shift_after(tracer: Tracer, path: Path, end_s: float) -> float:
    audio = read_audio(path.with_suffix(".opus"), SAMPLE_RATE)[: round(end_s * SAMPLE_RATE)]
    audio[-160:] *= np.linspace(1, 0, 160)[:, None]
    # The lead-in is what makes the appended silence quiet.
    audio = append_silence(np.pad(audio, ((SAMPLE_RATE, 0), (0, 0))), SAMPLE_RATE)
    trace = tracer(Conversation("phrases", path.stem, [], audio))
    return trace.shift[trace.hop_at(1 + end_s + MIN_PAUSE_S)]


def main(folder: str, model: str) -> None:
    tracer, pairs = Tracer(Config(model=model)), []
    for short in sorted(Path(folder).glob("*_short_*.TextGrid")):
        long, ends = short.with_name(short.name.replace("_short_", "_long_")), word_ends(short)
        pairs.append(
            (shift_after(tracer, long, word_ends(long)[len(ends) - 1]), shift_after(tracer, short, ends[-1]))
        )
    middle, end = np.array(pairs).T
    lower = estimate(lambda chosen: (middle < end)[chosen].mean(), np.arange(len(pairs)))
    print(f"{tracer.name} on {len(pairs)} phrases: mean p_next {middle.mean():.2f} in mid-question and")
    print(f"  {end.mean():.2f} at the end; lower in mid-question in {lower} of the pairs")


if __name__ == "__main__":
    main(*sys.argv[1:])
