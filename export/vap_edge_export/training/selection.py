"""Real pauses that training never sees, on which models are chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vap_edge.audio.files import read_audio
from vap_edge.labels.pauses import MIN_PAUSE_S, append_silence, read_pause_table
from vap_edge_bench.accuracy.statistics import Flags, auc
from vap_edge_export.network.lite import HOP_SAMPLES
from vap_edge_export.network.model import SAMPLE_RATE

_BATCH = 16


@dataclass(frozen=True)
class SelectionSet:
    recordings: list[tuple[Tensor, list[int]]]
    """Each recording, shortest first, with the hop that lies 200 ms into each of its pauses."""
    ends_turn: Flags
    corpus: NDArray[np.str_]

    @classmethod
    def read(cls, table: Path) -> "SelectionSet":
        items = []
        for path, pauses in read_pause_table(table, "select").items():
            hops = [round((pause.start_s + MIN_PAUSE_S) * SAMPLE_RATE / HOP_SAMPLES) - 1 for pause in pauses]
            audio = append_silence(read_audio(path, SAMPLE_RATE), SAMPLE_RATE)[
                : (max(hops) + 1) * HOP_SAMPLES, 0
            ]
            items.append((torch.from_numpy(audio), hops, pauses, path.relative_to(table.parent).parts[0]))
        items.sort(key=lambda item: len(item[0]))
        return cls(
            [(audio, hops) for audio, hops, _, _ in items],
            np.array([pause.ends_turn for _, _, pauses, _ in items for pause in pauses]),
            np.array([corpus for _, hops, _, corpus in items for _ in hops]),
        )

    @torch.no_grad()
    def at_pauses(self, run: Callable[[Tensor], Tensor], device: torch.device) -> Tensor:
        """What `run` ([batch, samples] -> [batch, hops, ...]) gives at each pause."""
        rows = []
        for start in range(0, len(self.recordings), _BATCH):
            audio, hops = zip(*self.recordings[start : start + _BATCH], strict=True)
            outputs = run(torch.nn.utils.rnn.pad_sequence(list(audio), batch_first=True).to(device))
            rows += [output[wanted] for output, wanted in zip(outputs, hops, strict=True)]
        return torch.cat(rows)

    def aucs(self, scores: Tensor) -> dict[str, float]:
        values = scores.cpu().numpy()
        return {
            str(name): round(auc(values[self.corpus == name], self.ends_turn[self.corpus == name]), 3)
            for name in np.unique(self.corpus)
        }
