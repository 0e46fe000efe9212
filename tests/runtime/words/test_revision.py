"""What transcripts and `expect` do to the decisions."""

import numpy as np
import pytest

from tests.support.speech import WORDS, hiss, said
from tests.support.talk import Talk
from vap_edge.audio.files import read_audio
from vap_edge_bench.lobby.material import trimmed


@pytest.fixture(params=["toy", "lite"])
def spoken(request, toy_model):
    """Gives a conversation in which the user has just spoken."""

    def spoken(**expect):
        talk = Talk(toy_model if request.param == "toy" else "lite")
        talk.play(1)
        if expect:
            talk.send("expect", **expect)
        talk.hear(trimmed(said("user", "turn")))
        return talk

    return spoken


def wait_after(talk, text=None, **fields):
    if text is not None:
        talk.words(text, **fields)
    return talk.wait_s()


def test_words_move_the_shift_that_the_threshold_is_held_to(spoken):
    talks = [spoken() for _ in range(3)]
    texts = "Could you tell me the way to the station?", None, "could you tell me the way to the"
    finished, unknown, unfinished = map(wait_after, talks, texts)
    assert finished <= unknown < unfinished
    assert finished + 0.3 < unfinished
    at = [frame.t for frame in talks[0].all("frame")].index(talks[0].last("take_turn").t)
    shifts = [talk.all("frame")[at].shift for talk in talks]
    assert shifts == sorted(set(shifts), reverse=True)
    assert shifts[0] >= talks[0].pipeline.manifest.thresholds.get("take_threshold", 0.6)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("", {}),
        ("to the", {"end": 1.5}),
        ("to the", {"language": "nl"}),
        ("quiero ir a la", {}),
        ("[noise]", {}),
    ],
)
def test_words_that_are_stale_empty_or_foreign_leave_the_sound_to_decide(spoken, text, fields):
    plain, told = spoken(), spoken()
    assert wait_after(told, text, **fields) == plain.wait_s()
    assert told.all("frame") == plain.all("frame")


def test_pauses_between_groups_of_digits_are_waited_out_and_the_last_ends_the_turn(spoken):
    talk = spoken(answer="digits", count=10)
    for so_far in (None, "It's 415-555."):  # the first transcript never comes
        if so_far:
            talk.words(so_far)
        assert "take_turn" not in talk.play(1.6)
        talk.hear(trimmed(said("user", "turn")))
    assert wait_after(talk, "it's four one five 555 oh one thirty-two") <= 0.32


def test_a_number_that_is_never_finished_still_ends(spoken):
    assert 2.9 < wait_after(spoken(answer="digits", count=10), "415") < 3.2


def test_an_expectation_sets_the_patience_without_words_and_lasts_for_one_turn(toy_model):
    talk, waits = Talk(toy_model), []
    for answer in (None, "short", "yes_no", "long", "digits", None):
        if answer:
            talk.send("expect", answer=answer)
        talk.play(2, user=True)
        waits.append(talk.wait_s())
    usual, short, yes_no, long, digits, usual_again = waits
    assert short == yes_no < usual == usual_again < long < digits


def after_one_word(path, question=None, text=None):
    talk = Talk("lite")
    if question:
        talk.send("agent", speaking=True)
        talk.hear(hiss(32_000))
        talk.send("agent", speaking=False)
    if isinstance(question, str):
        talk.send("expect", answer=question)
    talk.hear(np.concatenate([hiss(16_000), trimmed(read_audio(path, 16_000)[:, 0])]))
    return wait_after(talk, text)


@pytest.mark.parametrize("text", [None, "Yes."])
def test_a_bare_yes_is_answered_at_once_when_it_is_expected(text):
    assert max(after_one_word(path, "yes_no", text) for path in WORDS.glob("yes/*")) <= 0.35


def test_a_yes_that_goes_on_is_waited_for():
    assert after_one_word(WORDS / "yes/00.opus", "yes_no", "yes but") > 0.8


def test_one_word_is_answered_sooner_after_the_agent_has_spoken():
    paths = [*WORDS.glob("yes/*"), *WORDS.glob("no/*")]
    answered = [after_one_word(path, True) for path in paths]
    assert sum(answered) < sum(map(after_one_word, paths))
    assert after_one_word(paths[0], True, "Yes.") == answered[0]


@pytest.fixture
def ducked(toy_model):
    talk = Talk(toy_model)
    talk.play(2, agent=True)
    assert talk.play(0.28, user=True, agent=True) == ["duck"]
    return talk


@pytest.mark.parametrize("text", ["Stop.", "wait", "hang on a"])
def test_stop_yields_at_once_and_only_once(ducked, text):
    assert ducked.words(text) == ["yield_turn"]
    assert ducked.last("yield_turn").text == text
    assert ducked.play(2, agent=True) + ducked.words(text) == []


def test_stop_yields_even_after_resume_but_not_long_after(ducked, toy_model):
    assert ducked.play(0.6, agent=True) == ["resume"]
    assert ducked.words("stop", end=2.28) == ["duck", "yield_turn"]
    late = Talk(toy_model)
    late.play(2, agent=True)
    assert late.play(0.28, user=True, agent=True) + late.play(4, agent=True) == ["duck", "resume"]
    assert late.words("stop", end=2.28) == []


def test_mm_hm_resumes_as_soon_as_it_is_over_however_long_it_is(ducked):
    for _ in range(5):
        assert ducked.words("mm-hm, yeah") + ducked.play(0.2, user=True, agent=True) == []
    assert ducked.play(0.04, agent=True) == ["resume"]
    assert "utterance" not in ducked.play(3, agent=True)


def test_yeah_does_not_excuse_the_sentence_that_follows_it(ducked):
    assert ducked.words("yeah") + ducked.play(1, user=True, agent=True) == ["yield_turn"]


def test_an_expected_yes_over_the_question_is_the_answer(ducked):
    assert ducked.send("expect", answer="yes_no") + ducked.words("Yes.") == ["yield_turn"]
    assert ducked.play(1)[-2:] == ["take_turn", "utterance"]


def test_stop_in_the_last_turns_words_does_not_stop_the_reply(toy_model):
    talk = Talk(toy_model)
    talk.play(2, user=True)
    talk.play(1)
    talk.play(0.4, agent=True)
    assert talk.words("where is the bus stop") + talk.play(1, agent=True) == ["utterance"]
