"""What any model that ships as `lite` must do with the default settings, however it was trained."""

import numpy as np

from tests.support.scenes import STARTS, Scene, in_a_room, play
from tests.support.speech import dialogue, placed


def test_the_model_ends_some_of_the_demos_turns_before_the_timeout():
    messages = play(Scene(list(dialogue().T)), "lite")
    assert "model" in [message.reason for message in messages if message.type == "take_turn"]


def test_the_agents_flag_reaches_the_model():
    def agents_share(script):
        scene = Scene([in_a_room(placed(4))], script, {"audio": {"microphone_cancels_echo": True}})
        frames = [message for message in play(scene, "lite") if message.type == "frame" and message.t > 2]
        return np.mean([frame.p_now[1] for frame in frames])

    assert agents_share(((1.0, STARTS),)) > agents_share(()) + 0.1
