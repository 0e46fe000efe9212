"""A participant's recent past as one integer, and the search for the longest known part of it.

Each frame is a symbol: whether the participant spoke, plus twice the number of others who did, capped at
`kmax - 1`. A key holds the last `order - 1` symbols with the newest in its highest bits, so all the keys
that end in a given shorter context form one interval, and a binary search finds the longest match.
"""

import functools
import itertools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vap_edge.errors import InputError
from vap_edge.labels.annotations import ActivityGrid

MAX_KMAX = 16
KEY_BITS = 60  # counting packs two more beside a key

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

_FRAME_TEXT = re.compile(r"([.#])([0-9]{1,2})")


@dataclass(frozen=True)
class Coding:
    order: int
    kmax: int

    def __post_init__(self) -> None:
        if not 1 <= self.kmax <= MAX_KMAX:
            raise InputError(f"kmax is {self.kmax}: give 1 to {MAX_KMAX}")
        if not 1 <= self.order <= (highest := self.highest_order):
            raise InputError(f"the order is {self.order}: give 1 to {highest} where kmax is {self.kmax}")

    @functools.cached_property
    def bits(self) -> int:
        """In each symbol."""
        return (2 * self.kmax - 1).bit_length()

    @property
    def highest_order(self) -> int:
        return KEY_BITS // self.bits + 1

    @property
    def depth(self) -> int:
        """The frames in a whole context."""
        return self.order - 1

    def span(self, depth: int) -> int:
        """How many keys end in one context of `depth` frames."""
        return 1 << self.bits * (self.depth - depth)

    def symbols(self, own: NDArray[Any], totals: NDArray[Any]) -> Integers:
        """From a participant's activity, as 0 or 1, and the number of speakers, themselves included."""
        return own + 2 * np.minimum(totals - own, self.kmax - 1)

    def keys(self, active: ActivityGrid) -> Integers:
        """[participants, frames]: the context that precedes each frame, with silence before the first."""
        keys = np.zeros(active.shape, np.int64)
        if not self.depth:
            return keys
        before = active[:, :-1].view(np.int8)
        keys[:, 1:] = self.symbols(before, before.sum(axis=0, dtype=np.int32))
        keys <<= self.bits * (self.depth - 1)
        filled = 1
        while filled < self.depth:  # each pass doubles the frames that a key holds
            keys[:, filled:] |= keys[:, :-filled] >> self.bits * filled
            filled *= 2
        return keys

    def text(self, depth: int, key: int) -> str:
        """Such as "#0 .1": oldest first, # for speech and . for silence, then the number of others."""
        symbols = (
            key >> self.bits * age & (1 << self.bits) - 1 for age in range(self.depth - depth, self.depth)
        )
        return " ".join(f"{'.#'[symbol & 1]}{symbol >> 1}" for symbol in symbols)

    def parse(self, text: str) -> tuple[int, int]:
        """The depth and first key of a context written as by `text`."""
        words = text.split()
        if len(words) > self.depth:
            raise InputError(f"it has {len(words)} frames, and an order of {self.order} allows {self.depth}")
        key = 0
        for word in reversed(words):
            key = key << self.bits | _symbol(word, self.kmax)
        return len(words), key * self.span(len(words))


@functools.lru_cache(maxsize=1024)
def _symbol(word: str, kmax: int) -> int:
    match = _FRAME_TEXT.fullmatch(word)
    if not match or int(match[2]) >= kmax:
        raise InputError(
            f"write each frame as # or . and then a number from 0 to {kmax - 1}, not {word[:20]!r}"
        )
    return (match[1] == "#") + 2 * int(match[2])


class ContextTree:
    """Contexts of any lengths, numbered by depth and then by key. Number 0 is the empty context."""

    def __init__(self, coding: Coding, depths: Integers, keys: Integers) -> None:
        """`depths` and `keys` are [contexts], distinct and already in that order."""
        self.coding, self.depths, self.keys = coding, depths, keys
        self.ends = keys + (1 << coding.bits * (coding.depth - depths))
        edges = np.searchsorted(depths, np.arange(coding.order + 1)).tolist()
        self.levels = [slice(a, b) for a, b in itertools.pairwise(edges[1:]) if a < b]
        """The contexts of each depth from 1 on."""
        self.parents = np.zeros(len(keys), np.int64)
        """Each context's longest shorter one."""
        cuts = np.sort(np.concatenate([keys, self.ends]))
        cuts = cuts[run_starts(cuts)]
        firsts, lasts = np.searchsorted(cuts, keys), np.searchsorted(cuts, self.ends)
        self.owners = np.zeros(len(cuts), np.int64)
        """The longest context of the keys below each of `bounds`, down to the bound before."""
        self.bounds = cuts[1:]
        for level in self.levels:
            self.parents[level] = self.owners[firsts[level]]
            change = np.zeros(len(cuts), np.int64)
            rise = np.arange(level.start, level.stop) - self.parents[level]
            change[firsts[level]] += rise
            change[lasts[level]] -= rise
            self.owners += change.cumsum()

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Integers) -> Integers:
        """The number of the longest context in which each key ends."""
        return self.owners[self.bounds.searchsorted(keys, "right")]


def run_starts(values: Integers) -> Integers:
    """Where each run of equal values begins."""
    new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=new[1:])
    return np.flatnonzero(new)
