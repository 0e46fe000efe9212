"""The built-in text model, on ONNX Runtime."""

import pytest

from vap_edge import Pipeline, VapEdgeError
from vap_edge.requests import Transcript
from vap_edge.words.model import BUILT_IN, load_text_model
from vap_edge.words.reading import read


def log_odds(text, **fields):
    return read(Transcript(text=text, **fields), 1.0, load_text_model(None)).log_odds


@pytest.mark.parametrize("written", [str, lambda text: f" {text.capitalize()}.", str.upper])
@pytest.mark.parametrize(
    ("unfinished", "rest"),
    [
        ("could you tell me how to get to the", "railway station"),
        ("i would like a cappuccino and", "a glass of water please"),
        ("you can reach me on 415 555", "0132"),
        ("my number is four one five", "five five five oh one three two"),
        ("i was born on the", "third of june nineteen ninety"),
    ],
)
def test_an_unfinished_sentence_is_told_from_a_finished_one(unfinished, rest, written):
    assert log_odds(written(unfinished)) < -0.5
    assert log_odds(written(f"{unfinished} {rest}")) > 0


def test_punctuation_counts_only_from_a_recogniser_that_writes_it():
    plain = log_odds("is there a train to london")
    assert log_odds("I wonder is there a train") == log_odds("i wonder is there a train")
    assert log_odds("Is there a train to London...") < log_odds("Is there a train to London") < plain
    assert plain == log_odds("Is there a train to London.") < log_odds("Is there a train to London?")


@pytest.mark.parametrize(
    "text",
    [
        "Quiero un café con leche y una tostada, por favor.",
        "je voudrais un billet pour la gare de",
        "Was ist die beste Verbindung in die Stadt?",
        "mera number hai",
        "मेरा नंबर है",
        "我想要一杯咖啡",
        "\N{GRINNING FACE}",
    ],
)
def test_it_has_no_opinion_of_another_language(text):
    assert log_odds(text) is None


def test_a_stated_language_is_believed():
    assert log_odds("to the", language="de") is None
    assert log_odds("to the", language="en-GB") == log_odds("to the") < 0


def test_another_text_model_is_chosen_in_the_config(tmp_path):
    (tmp_path / "config.toml").write_text('text_model = "mine.onnx"')
    for content in (
        None,
        b"",
        BUILT_IN.read_bytes()[:1000],
        BUILT_IN.with_name("lite").joinpath("predictor.onnx").read_bytes(),
    ):
        if content is not None:
            (tmp_path / "mine.onnx").write_bytes(content)
        with pytest.raises(VapEdgeError, match=r"mine\.onnx is not a text model"):
            Pipeline(config=tmp_path / "config.toml")
    (tmp_path / "mine.onnx").write_bytes(BUILT_IN.read_bytes())
    Pipeline(config=tmp_path / "config.toml").close()
