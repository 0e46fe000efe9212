"""Lines for text-to-speech: what people really said before they paused, and whether they had finished."""
# ruff: noqa: RUF001 (phonetic letters)

import bisect
import itertools
import json
import lzma
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vap_edge.labels.annotations import Speakers, read_annotations
from vap_edge.labels.switchboard import read_calls, spoken_text

_PAUSE_S = 0.2
_MAX_WORDS = 7
_ASKS = re.compile(
    r"(so |and |well )?(do|did|are|is|have|can|would|what|how|where|why|who) (you|it|they|about)\b"
)
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Not sgd, whose licence would bind the weights.
_TASK_TEXTS = ("evi_en", "multidogo", "restaurant8k", "slurp", "taskmaster4")
# Double brackets hold phonemes. Each stands as often as it should be drawn.
_BACKCHANNELS = (
    *("[[ʌhˈʌ]]", "[[ʌhˈʌ]]", "[[əhˈʌ]]", "[[ɑːhˈɑː]]", "[[jˈæ]]", "[[jˈɛə]]", "[[jˈɛə]]", "[[jˈæə]]"),
    *("[[jˈɑː]]", "Yeah", "[[jˈɛə jˈɛə]]", "[[mkˈeɪ]]"),
    *("Yes", "Yep", "Yup", "Okay", "Okay", "Right", "Right", "Sure", "Oh", "Ah", "I see", "Alright"),
    *("Oh okay", "[[ˈoʊ jˈɛə]]", "Wow", "Cool", "Great", "Good", "Nice", "Got it", "True", "Exactly"),
)
_BACKCHANNEL_OPENING = re.compile(
    r"(y[eu]\w+|ok\w*|right|sure|oh+|ah|uh|um|h?m+|mhm|huh|i see|al+ ?right|wow|cool|great|good|nice)\b",
    re.IGNORECASE,
)
_CLAIMS = (
    *("Stop", "Stop", "Stop it", "Wait", "Wait", "Wait", "Wait wait", "Hold on", "Hold on", "Hang on"),
    *("No", "No", "No", "No no", "Nope", "Oh no", "Sorry", "Sorry", "Excuse me", "Pardon", "What", "What"),
    *("Why", "Where", "When", "Who", "How", "Which", "Hey", "Hello", "But", "Actually", "Cancel", "Wrong"),
    *("Quiet", "Enough", "Help", "Pause", "Skip", "Next", "Go back", "Repeat", "Again", "Please", "Listen"),
    *("One moment", "Just a sec", "Shut up", "Not that", "Never mind", "Oh wait", "Okay stop", "I mean"),
)


class Line(NamedTuple):
    text: str
    ends_turn: bool
    unspoken: str = ""
    """What the speaker went on to say. It is synthesised and cut off, which leaves the voice in mid-turn."""


def _call_lines(call: Speakers) -> Iterator[Line]:
    for words, heard in (call.values(), list(call.values())[::-1]):
        heard_starts = [word.start_s for word in heard]
        first = 0
        for index, (word, following) in enumerate(itertools.pairwise(words)):
            if following.start_s - word.end_s < _PAUSE_S:
                continue
            text = spoken_text(words[first : index + 1][-_MAX_WORDS:])
            first = index + 1
            before, during, after = (
                bisect.bisect(heard_starts, t) for t in (word.end_s - 1, word.end_s, following.start_s)
            )
            if before == after and following.start_s - word.end_s < 2:
                yield Line(text, False, spoken_text(words[first : first + 3]))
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


def _task_lines(rng: random.Random, path: Path) -> Iterator[Line]:
    """What people say to agents: requests, names, dates and numbers. Each turn gives an end and a hold."""
    with lzma.open(path, "rt", encoding="utf-8") as file:
        turns = [json.loads(row)["user"] for row in itertools.islice(file, 5000)]
    for turn in turns:
        turn = re.sub(r"\d{4,}", lambda run: "".join(f" {_DIGITS[int(digit)]} " for digit in run[0]), turn)
        words = re.findall(r"[A-Za-z0-9']+", turn)
        if len(words) < 2:
            continue
        yield Line(" ".join(words[-_MAX_WORDS:]) + ("?" if turn.endswith("?") else "."), True)
        cut = rng.randrange(1, len(words))
        said = words[:cut] + rng.choice([[], [], [], ["uh"], ["um"]])
        yield Line(" ".join(said[-_MAX_WORDS:]), False, " ".join(words[cut : cut + 3]))


def opens_like_a_backchannel(line: Line) -> bool:
    return bool(_BACKCHANNEL_OPENING.match(line.text))


def remarks(count: int, *, claims: bool) -> list[Line]:
    """What people say over an agent: backchannels, or short claims to the floor."""
    texts, rng = _CLAIMS if claims else _BACKCHANNELS, random.Random(0)
    return [Line(texts[index % len(texts)] + rng.choice("...!?,"), True) for index in range(count)]


def write_script(data: Path, count: int) -> list[Line]:
    """`count` lines, ends and holds in turn. A longer script begins with the shorter one."""
    rng = random.Random(0)
    calls = read_calls(data / "switchboard/train.words.tsv.xz").values()
    task_texts = [data / f"turn_texts/{name}.jsonl.xz" for name in _TASK_TEXTS]
    corpora = [
        [line for call in calls for line in _call_lines(call)],
        [line for path in sorted(data.glob("primock57/*.TextGrid")) for line in _consultation_lines(path)],
        [line for path in task_texts if path.exists() for line in _task_lines(rng, path)],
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
    return [rng.choice(pools[index % len(pools)]) for index in range(count)]
