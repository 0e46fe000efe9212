"""The text model's turns, its training and its file."""

import json
import lzma
import random

import numpy as np
import pytest
import torch

from vap_edge.labels.readers import from_switchboard
from vap_edge.words.model import CONTEXT_TOKENS, START, TextModel
from vap_edge.words.tokens import tokens_of
from vap_edge_export.cli import main
from vap_edge_export.network.text import TextNetwork
from vap_edge_export.training.text.export import write_text_model
from vap_edge_export.training.text.made_up import made_up_text
from vap_edge_export.training.text.turns import call_turns, from_text


@pytest.fixture
def data(tmp_path):
    """A call in which each turn pauses after "the", and the listener says "yeah" in its middle."""
    rows = ["conversation\tspeaker\tstart\tend\tword"]
    for turn in range(8):
        for index, word in enumerate(["we", "went", "to", "the", "coast", "today"]):
            start = 4 * turn + 0.4 * index + 0.5 * (index > 3)
            rows.append(f"1\t{'AB'[turn % 2]}\t{start:.2f}\t{start + 0.4:.2f}\t{word}")
        rows.append(f"1\t{'BA'[turn % 2]}\t{4 * turn + 1.1:.2f}\t{4 * turn + 1.4:.2f}\tyeah")
    typed = [json.dumps({"user": "We went to the coast today."})] * 50
    for name, lines in (("switchboard/train.words.tsv.xz", rows), ("turn_texts/sgd.jsonl.xz", typed)):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(lzma.compress("\n".join(lines).encode()))
    return tmp_path


def test_a_calls_turns_hold_where_it_paused_and_leave_out_what_was_said_over_the_other(data):
    (call,) = from_switchboard(data / "switchboard/train.words.tsv.xz")
    turns = [turn for turn in call_turns(random.Random(0), call) if turn.ends]
    assert turns == [(tokens_of("we went to the coast today"), [0, 0, 0, 1, 0, 0], 1)] * 7


def test_typed_and_made_up_turns_pause_most_at_their_marks_and_never_at_their_end():
    rng = random.Random(0)
    assert from_text(rng, "Yes, a tea. With 2.5 sugars!").holds == [0.3, 0.09, 0.55, 0.09, 0.09, 0.09, 0]
    for text in (made_up_text(rng) for _ in range(500)):
        turn = from_text(rng, text)
        assert "{" not in text
        assert (len(turn.holds), turn.holds[-1]) == (len(turn.tokens), 0)


def test_the_file_gives_what_the_network_does_at_any_length(tmp_path):
    torch.manual_seed(0)
    network, vocabulary = TextNetwork(4), [START, "<unknown>", "a", "b"]
    model = TextModel(write_text_model(network, vocabulary, tmp_path / "text.onnx"))
    for length in (1, 5, 60):
        indices = np.random.default_rng(length).integers(2, 4, length).tolist()
        expected = network(torch.tensor([0, *indices][-CONTEXT_TOKENS:])).item()
        assert model.log_odds([vocabulary[index] for index in indices]) == pytest.approx(expected, abs=1e-5)


def test_the_command_learns_where_turns_end(data):
    assert main(["train", str(data), "--text-only", "--scale", "0.003", "-o", str(data / "run")]) == 0
    model = TextModel(data / "run/text.onnx")
    assert (
        model.log_odds(tokens_of("we went to the"))
        < 0
        < model.log_odds(tokens_of("we went to the coast today"))
    )
