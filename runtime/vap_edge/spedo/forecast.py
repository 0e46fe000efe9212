"""A table applied frame by frame: who will speak in the next 2 s, and what that means for the agent."""

import functools
from collections.abc import Collection, Iterator

import numpy as np

from vap_edge.errors import InputError
from vap_edge.messages import AGENT, Group
from vap_edge.spedo.chronogram import FRAME_HZ, Chronogram
from vap_edge.spedo.contexts import KEY_BITS, Floats, Integers
from vap_edge.spedo.fitting import Recipe, estimate_horizons
from vap_edge.spedo.simulation import simulate
from vap_edge.spedo.table import HORIZONS, MAX_BRIDGE_FRAMES, Table

HORIZONS_S = tuple((frame + 1) / FRAME_HZ for frame in range(HORIZONS))
WINDOW_FRAMES = 10
"""How soon someone must speak for it to be a collision, or the taking of the floor."""
# An instant that is this much riskier than the safest is as good, if it comes sooner.
_AS_GOOD = 0.05
# Well under a half, since a needless floor holder costs less than a lost floor.
_HOLDER_RISK = 0.3
_MEMORY_FRAMES = KEY_BITS + MAX_BRIDGE_FRAMES + 1
_SIMULATED_S, _SIMULATED_PEOPLE = 3600, 4


def _all_horizons(table: Table) -> Floats:
    """[contexts, HORIZONS]. What a table does not state is counted in a conversation that follows it."""
    stated = table.probabilities[:, : max(HORIZONS - table.skip, 0)]
    if stated.shape[1] == HORIZONS:
        return stated
    simulated = simulate(dict.fromkeys(map(str, range(_SIMULATED_PEOPLE)), table), _SIMULATED_S)
    probabilities = estimate_horizons(table.tree, [(simulated, None)], Recipe(horizons=HORIZONS))
    probabilities[:, table.skip : table.skip + stated.shape[1]] = stated
    return probabilities


@functools.lru_cache(maxsize=4)
def _lookups(table: Table) -> tuple[Floats, Floats, Floats]:
    """Shared by a table's forecasters: its rounded rows, and the log chances of silence."""
    probabilities = _all_horizons(table)
    log_silent = np.log1p(-probabilities)
    return probabilities.round(6), log_silent, log_silent[table.tree.owners, 0]


class Forecaster:
    """One conversation, which the agent is always part of. Call `step` once a frame."""

    def __init__(self, table: Table, agent: str = AGENT) -> None:
        self.agent = agent
        self._tree, self._bridge = table.tree, table.bridge_frames
        self._coding = coding = table.coding
        self._rows, self._log_silent, self._log_silent_next = _lookups(table)
        self._frames = max(coding.depth, self._bridge + 1)
        self._weights = np.zeros(self._frames, np.int64)
        self._weights[self._frames - coding.depth :] = 1 << coding.bits * np.arange(coding.depth)
        # While nobody else speaks, the future is known, so the chance of that is an exact product along it.
        # These turn a key into the keys on that path, for a silent agent and for a speaking one.
        kept = [max(coding.depth - ahead, 0) for ahead in range(WINDOW_FRAMES)]
        self._path_shifts = coding.bits * (coding.depth - np.array(kept))[:, None]
        agent_alone = 2 * min(1, coding.kmax - 1)
        heard = [sum(agent_alone << coding.bits * age for age in range(old, coding.depth)) for old in kept]
        self._path_symbols = np.array([[0] * WINDOW_FRAMES, heard], np.int64)[:, :, None]
        self.reset()

    def reset(self) -> None:
        """Everybody but the agent leaves, and the past is silence."""
        self.participants = [self.agent]
        self._history = np.zeros((self._frames, 1), np.int64)
        self._departed = np.zeros((self._frames, 1), np.int64)
        self._pauses: dict[str, int] = {}
        """The frames of silence so far, for those whose speech may yet be bridged."""

    def seat(self, names: Collection[str]) -> None:
        """Have people join and leave until these are the participants, with the agent."""
        for name in sorted({*self.participants} ^ {self.agent, *names}):
            if name in names:
                self.join(name)
            else:
                self.leave(name)

    def join(self, name: str) -> None:
        """Until now they were listening."""
        if name not in self.participants:
            self.participants.append(name)
            self._history = np.pad(self._history, ((0, 0), (0, 1)))

    def leave(self, name: str) -> None:
        """What they said stays in the others' past."""
        column = self.participants.index(name)
        if pause := self._pauses.pop(name, 0):
            self._history[-pause:, column] = 0
        self._departed[:, 0] += self._history[:, column]
        self._history = np.delete(self._history, column, axis=1)
        del self.participants[column]

    def _record(self, speaking: Collection[str]) -> None:
        """A pause counts as speech until it is too long to be bridged, and then as silence from its start."""
        history, pauses = self._history, self._pauses
        history[:-1], self._departed[:-1] = history[1:], self._departed[1:]
        history[-1] = self._departed[-1] = 0
        pauses.update(dict.fromkeys(speaking, -1))
        for name, pause in list(pauses.items()):
            column = self.participants.index(name)
            if pause < self._bridge:
                pauses[name] = pause + 1
                history[-1, column] = 1
            else:
                del pauses[name]
                history[-1 - pause :, column] = 0

    def _keys(self) -> Integers:
        totals = self._history.sum(axis=1, keepdims=True) + self._departed
        return self._weights @ self._coding.symbols(self._history, totals)

    def step(self, speaking: Collection[str], t: float) -> Group:
        """Take the names of those who spoke in the frame that ends at `t`. Anyone new joins."""
        speakers = tuple(sorted(speaking))
        for name in speakers:
            self.join(name)
        self._record(speakers)
        keys = self._keys()
        found = self._tree.find(keys)
        rows = self._rows.take(found, axis=0).tolist()

        paths = keys[1:] >> self._path_shifts | self._path_symbols
        silences = self._log_silent_next.take(self._tree.bounds.searchsorted(paths, "right"))
        untaken, uncontested = np.exp(silences.sum(axis=(1, 2))).tolist()
        free = np.exp(self._log_silent.take(found[1:], axis=0).sum(axis=0)).tolist()
        good = max(free) - _AS_GOOD
        return Group(
            t=t,
            speaking=speakers,
            horizons_s=HORIZONS_S,
            p_speaking=dict(zip(self.participants, map(tuple, rows), strict=True)),
            p_collision=round(1 - uncontested, 6),
            p_floor_taken=round(1 - untaken, 6),
            best_start_s=next(frame for frame, chance in enumerate(free) if chance >= good) / FRAME_HZ,
            floor_holder=not self._pauses and 1 - untaken >= _HOLDER_RISK,
        )


def replay(forecaster: Forecaster, chronogram: Chronogram, at_s: float | None = None) -> Iterator[Group]:
    """The forecast at the end of each frame, or only of the last frame to end by `at_s`."""
    first, end = 0, chronogram.active.shape[1]
    if at_s is not None:
        if not 1 <= at_s * FRAME_HZ < 1e12:
            raise InputError(f"there is no forecast at {at_s:g} s: give a time from 0.1 s on")
        end = int(at_s * FRAME_HZ + 1e-6)
        first = max(end - _MEMORY_FRAMES, 0)
    forecaster.reset()
    forecaster.seat(chronogram.participants)
    for frame in range(first, end):
        # A slice, since silence follows the end.
        rows, _ = chronogram.active[:, frame : frame + 1].nonzero()
        forecast = forecaster.step(
            [chronogram.participants[row] for row in rows.tolist()], (frame + 1) / FRAME_HZ
        )
        if at_s is None or frame == end - 1:
            yield forecast
