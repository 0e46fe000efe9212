"""Lines for text-to-speech: what people really said before they paused, and whether they had finished."""

import bisect
import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vap_edge.labels.annotations import Segment, Speakers, read_annotations
from vap_edge.labels.switchboard import read_calls

_PAUSE_S = 0.2
_MAX_WORDS = 10
_ASKS = re.compile(
    r"(so |and |well )?(do|did|are|is|have|can|would|what|how|where|why|who) (you|it|they|about)\b"
)
_LISTENER_WORDS = "Mm-hmm. Uh-huh. Mhm. Hmm. Yeah. Okay. Right. Oh. Sure. Yes. No. Yep. Really? Wow."


class Line(NamedTuple):
    text: str
    ends_turn: bool
    unspoken: str = ""
    """Words that are synthesised after `text` and then cut off, which leaves the voice in mid-phrase."""


def _spoken(words: list[Segment]) -> str:
    """Words as they sound, without the transcribers' marks for laughter, variants and unsaid parts."""
    text = " ".join(word.text for word in words).replace("um-hum", "mm-hmm")
    text = re.sub(r"\[laughter-(\S+)\]", r"\1", text)
    return " ".join(re.sub(r"\[\S*?\]|_1|[{}]|-(?= |$)", "", text).split())


def _call_lines(call: Speakers) -> Iterator[Line]:
    for words, heard in (call.values(), list(call.values())[::-1]):
        heard_starts = [word.start_s for word in heard]
        first = 0
        for index, (word, following) in enumerate(itertools.pairwise(words)):
            if following.start_s - word.end_s < _PAUSE_S:
                continue
            text = _spoken(words[first : index + 1][-_MAX_WORDS:])
            first = index + 1
            before, during, after = (
                bisect.bisect(heard_starts, t) for t in (word.end_s - 1, word.end_s, following.start_s)
            )
            if before == after and following.start_s - word.end_s < 2:
                yield Line(text, False, _spoken(words[first : first + 3]))
            elif before == during and after - during >= 4:
                yield Line(text + ("?" if _ASKS.match(text) else "."), True)


def _consultation_lines(path: Path) -> Iterator[Line]:
    """PriMock57 is punctuated, and its questions and short answers are close to what a kiosk hears."""
    for segments in read_annotations(path)[path.stem].values():
        for segment in segments:
            for sentence in re.findall(r"\w[^.?!]*[.?!]", re.sub(r"<.*?>", "", segment.text)):
                words = sentence.split()
                yield Line(" ".join(words[-_MAX_WORDS:]), True)
                for cut in (i for i, word in enumerate(words[:-1], 1) if word.endswith(",")):
                    said = " ".join(words[:cut][-_MAX_WORDS:])
                    yield Line(said.rstrip(","), False, " ".join(words[cut : cut + 3]))


def write_script(data: Path, count: int) -> list[Line]:
    """`count` lines, ends and holds in turn. A longer script begins with the shorter one."""
    rng = random.Random(0)
    calls = read_calls(data / "switchboard/train.words.tsv.xz").values()
    corpora = [
        [line for call in calls for line in _call_lines(call)],
        [line for path in sorted(data.glob("primock57/*.TextGrid")) for line in _consultation_lines(path)],
    ]

    def last_word(line: Line) -> str:
        return line.text.rstrip(".?!").rpartition(" ")[2].lower()

    # People sometimes give up a turn on "and" or "uh". Voiced with a full stop, that would teach the opposite
    # of what those words usually mean.
    seen = Counter((last_word(line), line.ends_turn) for line in corpora[0])
    pools = [
        [
            line
            for line in corpus
            if line.ends_turn == ends and last_word(line)
            if not ends or 20 * (seen[last_word(line), True] + 1) > seen[last_word(line), False] + 1
            if not ends or last_word(line) not in ("uh", "um", "and", "but", "so", "or", "the")
        ]
        for corpus in corpora
        for ends in (True, False)
        if corpus
    ]
    script = []
    for index in range(count):
        line = rng.choice(pools[index % len(pools)])
        if line.ends_turn and rng.random() < 0.06:
            line = Line(rng.choice(_LISTENER_WORDS.split()), True)
        elif not line.ends_turn and rng.random() < 0.7:
            line = Line(line.text + ",", False)
        script.append(line)
    return script
