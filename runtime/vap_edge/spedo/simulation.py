"""Conversations among participants who each follow a table of their own."""

import bisect
from collections import deque
from collections.abc import Mapping

import numpy as np

from vap_edge.errors import InputError
from vap_edge.spedo.chronogram import Chronogram, frames_in
from vap_edge.spedo.table import Table

_DRAWS = 1024


class _Participant:
    def __init__(self, table: Table, lookup: tuple[list[int], list[float]], rng: np.random.Generator) -> None:
        coding = table.coding
        self._bounds, self._chances = lookup
        self._bits, self._most_others, self._top = coding.bits, coding.kmax - 1, coding.bits * coding.depth
        self._keys = deque([0] * (table.skip + 1), table.skip + 1)
        self._rng = rng
        self._draws: list[float] = []
        self.spoken = bytearray()

    def decide(self) -> bool:
        # A skip table knows nothing of the last few frames, not even its own. Asked at each of them it would
        # stutter, so a slow responder keeps to each decision until it has seen the result.
        if len(self.spoken) % len(self._keys):
            speaks = bool(self.spoken[-1])
        else:
            self._draws = self._draws or self._rng.random(_DRAWS).tolist()
            speaks = self._draws.pop() < self._chances[bisect.bisect(self._bounds, self._keys[0])]
        self.spoken.append(speaks)
        return speaks

    def hear(self, speakers: int) -> None:
        own = self.spoken[-1]
        symbol = own + 2 * min(speakers - own, self._most_others)
        self._keys.append((self._keys[-1] | symbol << self._top) >> self._bits)


def simulate(personalities: Mapping[str, Table], seconds: float, seed: int = 0) -> Chronogram:
    """A conversation among these named participants. Their order changes nothing."""
    if not personalities or not seconds > 0 or seed < 0:
        raise InputError("a simulation needs a participant, a duration above 0 and a seed of 0 or more")
    frames = frames_in(seconds, len(personalities), "the simulation")
    lookups = {
        table: (table.tree.bounds.tolist(), table.probabilities[table.tree.owners, 0].tolist())
        for table in set(personalities.values())
    }
    names = sorted(personalities)
    group = [
        _Participant(personalities[name], lookups[personalities[name]], rng)
        for name, rng in zip(names, np.random.default_rng(seed).spawn(len(names)), strict=True)
    ]
    for _ in range(frames):
        speakers = sum([participant.decide() for participant in group])
        for participant in group:
            participant.hear(speakers)
    return Chronogram(
        "simulation", tuple(names), np.stack([np.frombuffer(one.spoken, bool) for one in group])
    )
