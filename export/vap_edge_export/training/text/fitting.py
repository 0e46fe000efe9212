"""Fits the text model to every corpus of turns at once."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, softplus

from vap_edge.labels.readers import read_conversations
from vap_edge.words.model import CONTEXT_TOKENS, START, UNKNOWN
from vap_edge_export.network.model import Tensors
from vap_edge_export.network.text import TextNetwork
from vap_edge_export.training.loop import fit
from vap_edge_export.training.text.made_up import made_up_text
from vap_edge_export.training.text.turns import Turn, as_spoken, call_turns, from_text, typed_texts

# Each source's share of the steps.
_SHARES = {
    "switchboard": 0.45,
    "sgd": 0.22,
    "multidogo": 0.09,
    "made_up": 0.07,
    "slurp": 0.04,
    "restaurant8k": 0.04,
    "taskmaster4": 0.04,
    "evi_en": 0.03,
    "primock57": 0.02,
}
_VOCABULARY, _GUESSED_WORDS = 5000, 500
_MADE_UP = 30_000
_STEPS, _BATCH = 14_000, 96
_MISHEARD = 0.06
# A window that starts in mid-turn has too little to go on before this many tokens.
_RUN_UP = 10


def read_turns(data: Path, seed: int, scale: float) -> dict[str, list[Turn]]:
    rng, every = random.Random(seed), max(round(1 / scale), 1)
    corpora = {
        "switchboard": [data / f"switchboard/{split}.words.tsv.xz" for split in ("train", "val")],
        "primock57": [data / "primock57"],
    }
    turns = {}
    for name, paths in corpora.items():
        calls = islice(read_conversations([path for path in paths if path.exists()]), 0, None, every)
        turns[name] = [turn for call in calls for turn in call_turns(rng, call)]
    texts = {"made_up": [made_up_text(rng) for _ in range(1 + _MADE_UP // every)]}
    for name in _SHARES:
        if (path := data / f"turn_texts/{name}.jsonl.xz").exists():
            texts[name] = [*typed_texts(rng, path)][::every]
    for name, source in texts.items():
        turns[name] = [turn for text in source if (turn := from_text(rng, as_spoken(rng, text))).tokens]
    return {name: source for name, source in turns.items() if source}


def choose_vocabulary(turns: dict[str, list[Turn]]) -> list[str]:
    """The commonest first. A word must be in two sources, so that no corpus's own names get in."""
    weights, sources = Counter[str](), Counter[str]()
    for name, source in turns.items():
        counts = Counter(token for turn in source for token in turn.tokens)
        total = counts.total()
        weights.update({token: _SHARES[name] * count / total for token, count in counts.items()})
        sources.update(counts.keys())
    common = [token for token, _ in weights.most_common() if sources[token] > 1]
    return [START, UNKNOWN, *common][:_VOCABULARY]


def _windows(turns: list[Turn], indices: dict[str, int]) -> Tensors:
    """[windows, CONTEXT_TOKENS] of tokens, padded with -1, and of the weights of holds and of ends.

    Holds weigh as much as ends in all, so that the model gives the evidence of the words and no prior.
    """
    rows = []
    for turn in turns:
        tokens = [indices[START], *(indices.get(token, indices[UNKNOWN]) for token in turn.tokens)]
        whole = np.array([tokens, [0, *turn.holds], [0] * len(turn.tokens) + [turn.ends]], np.float32)
        for start in range(0, max(len(tokens) - _RUN_UP, 1), CONTEXT_TOKENS - _RUN_UP):
            row = np.zeros((3, CONTEXT_TOKENS), np.float32)
            row[0] = -1
            row[:, : len(tokens) - start] = whole[:, start : start + CONTEXT_TOKENS]
            row[1:, : _RUN_UP * (start > 0)] = 0
            rows.append(row)
    ids, holds, ends = torch.from_numpy(np.stack(rows)).unbind(1)
    holds, ends = (weights / weights.sum(1).mean().clamp_min(1e-6) for weights in (holds, ends))
    return {"tokens": ids.long(), "holds": holds, "ends": ends}


class _Student(nn.Module):
    """It also guesses each next word, which teaches it more grammar than the pauses alone could."""

    def __init__(self, vocabulary: list[str]) -> None:
        super().__init__()
        self.network = TextNetwork(len(vocabulary))
        self.guess = nn.Linear(self.network.head.in_features, _GUESSED_WORDS)
        self._unknown, self._size = vocabulary.index(UNKNOWN), len(vocabulary)

    def loss(self, batch: Tensors) -> Tensor:
        length = int((batch["tokens"] >= 0).sum(1).max())
        said, holds, ends = (batch[name][:, :length].T for name in ("tokens", "holds", "ends"))
        wrong = torch.where(torch.rand(said.shape) < 0.5, self._unknown, torch.randint_like(said, self._size))
        misheard = (torch.rand(said.shape) < _MISHEARD) & (said > 0)
        hidden = self.network.read(torch.where(misheard, wrong, said.clamp_min(0)))
        log_odds = self.network.head(hidden)[..., 0]
        pauses = (holds * softplus(log_odds) + ends * softplus(-log_odds)).sum() / (holds + ends).sum()
        goes_on = said[1:] >= 0
        following = torch.where(said[1:] < _GUESSED_WORDS, said[1:], self._unknown)[goes_on]
        return pauses + 0.4 * cross_entropy(self.guess(hidden[:-1][goes_on]), following)


def fit_text(
    turns: dict[str, list[Turn]], checkpoint: Path, seed: int, scale: float
) -> tuple[TextNetwork, list[str]]:
    vocabulary = choose_vocabulary(turns)
    indices = {token: index for index, token in enumerate(vocabulary)}
    sources = {name: _windows(source, indices) for name, source in turns.items()}

    def batches(steps: range) -> Iterator[Tensors]:
        for step in steps:
            torch.manual_seed(hash((seed, step)))
            drawn = [
                (source, torch.randint(len(source["tokens"]), (round(_BATCH * _SHARES[name]),)))
                for name, source in sources.items()
            ]
            yield {key: torch.cat([source[key][rows] for source, rows in drawn]) for key in drawn[0][0]}

    torch.manual_seed(seed)
    student = _Student(vocabulary)
    fit(student, student.loss, batches, max(round(_STEPS * scale), 1), checkpoint)
    return student.network.eval(), vocabulary
