"""Before and after, on what was held out."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from vap_edge_bench.accuracy.statistics import Estimate, Floats, auc, estimate
from vap_edge_export.progress import progress
from vap_edge_export.training.site.playing import Frames, Models, playing
from vap_edge_export.training.site.split import Part


@dataclass(frozen=True)
class Comparison:
    name: str
    before: Estimate
    after: Estimate
    gain: Estimate

    @classmethod
    def of(cls, name: str, before: Floats, after: Floats, test: Part) -> "Comparison":
        ends_turn, groups = test.ends_turn, test.groups
        return cls(
            name,
            estimate(lambda some: auc(before[some], ends_turn[some]), groups),
            estimate(lambda some: auc(after[some], ends_turn[some]), groups),
            estimate(
                lambda some: auc(after[some], ends_turn[some]) - auc(before[some], ends_turn[some]), groups
            ),
        )

    @property
    def verdict(self) -> str:
        if self.gain.value <= 0:
            return f"The new {self.name} is no better: keep the one that you have, or add recordings."
        if self.gain.low > 0:
            return f"The new {self.name} is better."
        return f"The new {self.name} scores higher, but may be no better: more recordings would tell."

    def __str__(self) -> str:
        return (
            f"Held-out turn-end AUC of the {self.name}, with 95% intervals:\n"
            f"  before {self.before}\n  after  {self.after}\n  change {self.gain}\n{self.verdict}"
        )


def compare_bundles(models: Models, test: Part) -> Comparison:
    """The held-out recordings go through a pipeline again, so this is what the new bundle really gives."""
    after = []
    recordings = [[*items] for _, items in groupby(test.items, key=lambda item: item[0].stem)]
    for items in progress(recordings, "scoring the held-out recordings"):
        source, frames = items[0][0].source, Frames()
        with playing(source.path, source.labels(), models) as (_, messages):
            for message in messages:
                frames.follow(message)
        after.append(frames.rows()[[pause.hop for _, pause in items], 2])
    before = np.array([pause.shift for _, pause in test.items], np.float32)
    return Comparison.of("model", before, np.concatenate(after), test)
