"""Runs systems over cases."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol

from tqdm import tqdm

from vap_edge.config.decisions import DecisionSettings
from vap_edge.errors import printable
from vap_edge.labels.conversation import Conversation
from vap_edge_bench.accuracy.report import Report
from vap_edge_bench.accuracy.tally import Tally
from vap_edge_bench.accuracy.traces import Trace


class System(Protocol):
    name: str
    settings: DecisionSettings

    def __call__(self, case: Conversation) -> Trace: ...


def tally(systems: Sequence[System], cases: Iterable[Conversation]) -> dict[tuple[str, str], Tally]:
    """By group and system."""
    tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for case in tqdm(cases, "scoring", unit=" recordings", disable=None):
        for system in systems:
            tallies[printable(case.corpus), system.name].add(case, system(case), system.settings)
    return tallies


def score(systems: Sequence[System], cases: Iterable[Conversation]) -> list[Report]:
    return [each.report(system, group) for (group, system), each in tally(systems, cases).items()]
