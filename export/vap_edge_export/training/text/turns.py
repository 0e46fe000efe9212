"""Turns to learn from: their tokens, and how likely a pause is after each."""

import json
import lzma
import random
import re
from bisect import bisect
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.labels.annotations import Segment
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import find_pauses, user_phrases
from vap_edge.labels.switchboard import spoken_text
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge.words.tokens import tokens_of

# Typed text has no pauses, so these are the chances of one: after a mark, after "uh", and between any words.
_AFTER_MARK = {".": 0.55, "?": 0.4, "!": 0.55, ",": 0.3, "|": 0.7}
_AFTER_FILLER, _ELSEWHERE = 0.6, 0.09
_MARK = re.compile(r"([.?!,|])(?: +|$)")
_OPENINGS = (
    *("yes,", "yes.", "yeah,", "yeah.", "okay,", "okay.", "sure,", "no,", "alright,", "hi,", "hello."),
    *("hi there,", "uh", "uh", "so,", "okay so,", "yeah so,", "well,", "oh,", "actually,", "and", "i think"),
    *("i guess", "i mean,", "you know,", "uh yeah,", "oh okay,", "one second.", "let me see,"),
    *("let me think.", "let me check."),
)
_CLOSINGS = (
    *("please", "please", "thank you", "thanks", "if possible", "if that's okay", "if you can", "i think"),
    *("i guess", "or something like that", "that's it", "that's all", "as well", "yeah", "actually"),
)


class Turn(NamedTuple):
    tokens: list[str]
    holds: list[float]
    """For each token, the weight of a pause after it that does not end the turn."""
    ends: float
    """The weight of its end, after the last token."""


_tokens = lru_cache(1 << 16)(tokens_of)


def from_text(rng: random.Random, text: str) -> Turn:
    """A bar in the text is a likely pause."""
    tokens, holds = list[str](), list[float]()
    pieces = _MARK.split(text)
    for piece, mark in zip(pieces[::2], [*pieces[1::2], ","], strict=True):
        for token in _tokens(piece):
            tokens.append(token)
            holds.append(_AFTER_FILLER if token == "uh" else _ELSEWHERE)
            if rng.random() < 0.015:
                tokens.append("uh")
                holds.append(_AFTER_FILLER)
        if piece and tokens:
            holds[-1] = max(holds[-1], _AFTER_MARK[mark])
    if tokens[-1:] == ["uh"]:
        del tokens[-1], holds[-1]
    return Turn(tokens, [*holds[:-1], 0.0], 1.0)


def as_spoken(rng: random.Random, text: str) -> str:
    """People say more than they type, around the same request."""
    if rng.random() < 0.3:
        text = f"{rng.choice(_OPENINGS)} {text}"
    if rng.random() < 0.07:
        text = f"{text.rstrip('.?! ')}, {rng.choice(_CLOSINGS)}"
    return text


def typed_texts(rng: random.Random, path: Path) -> Iterator[str]:
    """Some are run on into the same person's next turn, as a caller who thinks of more would."""
    with lzma.open(path, "rt", encoding="utf-8") as file:
        rows: list[dict[str, str]] = [json.loads(line) for line in file]
    for row, after in zip(rows, [*rows[1:], dict[str, str]()], strict=True):
        same_person = "dialogue" in row and row["dialogue"] == after.get("dialogue")
        text = row["user"].replace("|", " ")
        if same_person and rng.random() < 0.1:
            text = f"{text.rstrip('.?! ')}. {rng.choice(['', '', 'and ', 'also '])}{after['user']}"
        yield text


def _side_turns(rng: random.Random, words: list[Segment], activity: NDArray[np.bool_]) -> Iterator[Turn]:
    middles_s = sorted((word.start_s + word.end_s) / 2 for word in words)
    pauses = {pause.start_s: pause for pause in find_pauses(activity) if pause.end_s < np.inf}
    for start_s, phrases in groupby(user_phrases(activity), key=lambda phrase: phrase[0]):
        tokens, holds, ends = list[str](), list[float](), 0.0
        tidy = rng.random() < 0.5  # as most recognisers are, which leave fillers out
        for pause in (pauses[end_s] for _, end_s in phrases if end_s in pauses):
            phrase = words[bisect(middles_s, start_s) : bisect(middles_s, pause.start_s)]
            start_s = pause.start_s
            said = [token for token in _tokens(spoken_text(phrase)) if not (tidy and token == "uh")]
            tokens += said
            holds += [0.0] * len(said)
            if pause.ends_turn:
                ends = 1.0
            elif tokens:
                # A pause that the listener answered with "mm-hm" was half an end.
                frames = slice(round(pause.start_s * LABEL_RATE_HZ), round(pause.end_s * LABEL_RATE_HZ))
                holds[-1] += 0.3 if activity[frames, 1].any() else 1.0
        if tokens:
            yield Turn(tokens, holds, ends)


def call_turns(rng: random.Random, call: Conversation) -> Iterator[Turn]:
    """Both speakers', with their real pauses."""
    if call.words is not None and call.activity is not None:
        yield from _side_turns(rng, call.words[0], call.activity)
        yield from _side_turns(rng, call.words[1], call.activity[:, ::-1])
