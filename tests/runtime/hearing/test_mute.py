"""With `agent` messages alone: the echo is no turn, and a prompt answer is."""

import pytest

from tests.support.scenes import LONG, STARTS, STOPS, Scene, in_a_room, play
from tests.support.speech import echo_of, placed, said

QUESTION = placed(8, (0.5, LONG[:32_000]))
YES = said("user", "turn", index=1)[:6400]


def turns(heard):
    messages = play(Scene([in_a_room(heard)], ((0.5, STARTS), (2.5, STOPS))), "lite")
    return sum(message.type == "take_turn" for message in messages)


@pytest.mark.parametrize("delay_s", [0.02, 0.25, 0.6, 1.0])
@pytest.mark.parametrize("reverberation_s", [0.3, 1.5])
def test_the_echo_is_no_turn(delay_s, reverberation_s):
    assert turns(echo_of(QUESTION, delay_s, reverberation_s)) == 0


@pytest.mark.parametrize("after_s", [0.1, 0.2, 0.3, 0.8])
@pytest.mark.parametrize("echo", [0, 1])
def test_a_prompt_answer_is(after_s, echo):
    assert turns(echo * echo_of(QUESTION, 0.05, 0.4) + placed(8, (2.5 + after_s, YES))) == 1
