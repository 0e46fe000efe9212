"""The scenes of the reference event log. `python -m tests.support.scenes` prints that log."""

from typing import NamedTuple

import numpy as np

from tests.support.released import FROZEN_LITE
from tests.support.speech import dialogue, echo_of, hiss, placed, said, to_int16
from vap_edge import Pipeline
from vap_edge.requests import Activity, Agent, AgentAudio, Reset

RATE = 16_000
LONG, SHORT = said("agent", "turn"), said("agent", "turn", index=1)
TURN, QUESTION, OKAY = said("user", "turn"), said("user", "interruption"), said("user", "backchannel")
STARTS, STOPS = Agent(speaking=True), Agent(speaking=False)
PAIR = {"group": {"microphones": {"ann": 0, "bob": 1}}}
PAIR_AND_AGENT = PAIR | {"audio": {"agent_channel": 2}}


class Scene(NamedTuple):
    channels: list
    script: tuple = ()
    """(t, request) or (t, seconds of audio lost), in order. Lost audio does not count in these times."""
    config: dict | None = None
    rate: int = RATE


def play(scene, model=FROZEN_LITE):
    """Every message."""
    audio, messages, start = np.stack(scene.channels, axis=1), [], 0
    with Pipeline(model, scene.rate, audio.shape[1], config=scene.config) as pipeline:
        for t, step in scene.script:
            messages += pipeline.push(audio[start : (start := round(t * scene.rate))])
            messages += pipeline.skip(step) if isinstance(step, float) else pipeline.send(step)
        return messages + pipeline.push(audio[start:])


def streamed(samples, rate=RATE):
    return AgentAudio(sample_rate=rate, pcm=to_int16(samples).tobytes())


def in_a_room(*sounds, seed=0):
    return sum(sounds) + hiss(len(sounds[0]), seed=seed)


def faint_trace(played, seed=0):
    """Cross-talk at -72 dBFS, in a microphone that is otherwise all but silent."""
    return played * (10 ** (-72 / 20) / played[played != 0].std()) + hiss(len(played), -90, seed)


def _interrupted():
    """The agent's audio, and a microphone with its echo, an "okay" and an interruption."""
    played = placed(18, (0.3, LONG), (8.0, LONG))
    return in_a_room(echo_of(played, 0.12), placed(18, (4.0, OKAY), (12.0, QUESTION))), played


def _answered(**audio):
    heard = in_a_room(echo_of(placed(12, (0.5, SHORT)), 0.1), placed(12, (1.5, OKAY), (4.0, QUESTION)))
    return Scene([heard], ((0.5, STARTS), (3.0, STOPS)), {"audio": audio})


def _pair(echo=0):
    ann, bob = placed(18, (12.0, QUESTION)), placed(18, (4.0, OKAY), (15.0, TURN))
    return [in_a_room(ann, bob / 4, echo), in_a_room(bob, ann / 4, echo / 2, seed=1)]


def _group_with_echo():
    played = placed(18, (0.3, LONG), (8.0, LONG))
    return Scene([*_pair(echo_of(played, 0.12)), played], config=PAIR_AND_AGENT)


def _group_without_reference():
    echo = echo_of(placed(18, (0.3, LONG)), 0.12)
    return Scene(_pair(echo), ((0.3, STARTS), (6.6, STOPS)), PAIR)


def _diarized():
    def speaking(*names):
        return Activity(speaking=names)

    script = (
        *((0.5, speaking("ann")), (2.5, speaking()), (2.7, speaking("ann", "bob")), (4.0, speaking())),
        *((5.5, STARTS), (6.5, speaking("bob")), (6.8, speaking()), (8.0, speaking("ann")), (9.3, STOPS)),
        *((13.5, speaking()), (15.0, 0.5), (16.0, Reset())),
    )
    return Scene([placed(17)], script, {"group": {"source": "activity", "stale_after_s": 3}})


def _group_cross_talk():
    played = placed(16, (0.0, LONG), (8.0, SHORT), (12.0, SHORT)) / 10
    return Scene([faint_trace(played), faint_trace(played, 1), played], config=PAIR_AND_AGENT)


SCENES = {
    "dialogue": lambda: Scene(list(dialogue().T)),
    "dialogue at 44.1 kHz": lambda: Scene(list(dialogue(44_100).T), rate=44_100),
    "the user alone": lambda: Scene([in_a_room(dialogue()[:, 0])]),
    "gaps and a reset": lambda: Scene(
        list(dialogue().T), ((2.0, 0.5), (6.0, 1.0), (12.5, 0.1), (17, Reset()))
    ),
    "echo": lambda: Scene(list(_interrupted())),
    "streamed echo": lambda: Scene([_interrupted()[0]], ((0.3, streamed(LONG)), (8.0, streamed(LONG)))),
    "agent messages": _answered,
    "agent messages and a headset": lambda: _answered(microphone_cancels_echo=True),
    "cross-talk": lambda: Scene(_group_cross_talk().channels[1:]),
    "a group": lambda: Scene(_pair(placed(18)), config=PAIR),
    "a group with echo": _group_with_echo,
    "a group with agent messages": _group_without_reference,
    "a diarizer": _diarized,
    "a group with cross-talk": _group_cross_talk,
    "a copied microphone": lambda: Scene([dialogue()[:, 0]] * 2),
    "a stray activity message": lambda: Scene([dialogue()[:, 0]], ((0.5, Activity(speaking=())),)),
}


def log_of(name, messages):
    """A line for each event. Probabilities are left out, since their last bits depend on the CPU."""
    lines = []
    for message in messages:
        if message.type not in ("frame", "group"):
            details = (getattr(message, field, "") for field in ("speaker", "reason", "code"))
            lines.append(f"{name}: {message.t:.3f} {message.type} {''.join(details)}".rstrip())
    return lines


if __name__ == "__main__":
    for name, scene in SCENES.items():
        print(*log_of(name, play(scene())), sep="\n")
