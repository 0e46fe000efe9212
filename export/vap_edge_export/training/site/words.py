"""Corrects the text model's output, from the words that came before real pauses."""

from pathlib import Path

import numpy as np
import torch

from vap_edge.words.model import CONTEXT_TOKENS, START, UNKNOWN, TextModel
from vap_edge_export.training.site.correction import Examples, correct
from vap_edge_export.training.site.report import Comparison
from vap_edge_export.training.site.split import Part
from vap_edge_export.training.text.export import read_text_model, write_text_model


def readable(part: Part, path: Path) -> Part:
    """The pauses that have words which the text model would read."""
    model = TextModel(path)
    return Part(
        [item for item in part.items if item[1].tokens and model.log_odds(item[1].tokens) is not None]
    )


@torch.no_grad()
def correct_text(start: Path, train: Part, path: Path) -> Path:
    network, vocabulary = read_text_model(start)
    indices = {token: index for index, token in enumerate(vocabulary)}
    rows = []
    for _, pause in train.items:
        tokens = [[indices.get(token, indices[UNKNOWN])] for token in [START, *pause.tokens]]
        rows.append(network.read(torch.tensor(tokens[-CONTEXT_TOKENS:]))[-1])
    features = torch.stack(rows)
    correct(
        network.head,
        0,
        1.0,
        Examples(features, network.head(features)[..., 0], train.ends_turn, train.groups),
    )
    return write_text_model(network, vocabulary, path)


def compare_texts(before: Path, after: Path, test: Part) -> Comparison:
    scores = [
        np.array([model.log_odds(pause.tokens) for _, pause in test.items])
        for model in map(TextModel, (before, after))
    ]
    return Comparison.of("text model", scores[0], scores[1], test)
