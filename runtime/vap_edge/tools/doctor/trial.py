"""The last word on a config: whether the speech in the sample gets a turn with it."""

import math
from collections.abc import Iterator

import numpy as np

from vap_edge.config.decisions import settings_for
from vap_edge.labels.pauses import APPENDED_S, floor_noise
from vap_edge.messages import AGENT, Frame
from vap_edge.pipeline import Pipeline
from vap_edge.tools.doctor.channels import Channel
from vap_edge.tools.doctor.roles import is_second_microphone
from vap_edge.tools.doctor.sample import Sample

_TURN_S = 0.6
_CHOOSE = "correct audio.agent_channel, or remove it and let doctor choose"


def _gets_a_turn(sample: Sample, pipeline: Pipeline) -> bool:
    """The room falls quiet afterwards, so that a turn at the sample's very end can be over."""
    timeout_s = settings_for(pipeline.manifest.thresholds, pipeline.config.decisions).timeout_s
    quiet = floor_noise(sample.audio, sample.sample_rate)
    alone_s = 0.0
    for audio in (sample.audio, *[quiet] * math.ceil((timeout_s + 1) / APPENDED_S)):
        for piece in np.array_split(audio, math.ceil(len(audio) / sample.sample_rate)):
            for message in pipeline.push(piece):
                if isinstance(message, Frame) and not message.background:
                    alone_s += pipeline.hop_s * (message.vad[0] > 0.5 > message.vad[1])
                # A recorded agent that answers at once leaves no time for `take_turn`.
                answered = message.type == "speech_start" and message.speaker == AGENT and alone_s >= _TURN_S
                if answered or message.type in ("take_turn", "yield_turn"):
                    return True
    return False


def trial_problems(
    sample: Sample, channels: list[Channel], pipeline: Pipeline, delay_s: float | None
) -> Iterator[str]:
    """For one user, whose microphone repeats the reference `delay_s` later, if at all."""
    user, agent = pipeline.roles.microphones["user"], pipeline.roles.agent
    if agent is not None and is_second_microphone(channels[user], channels[agent], delay_s):
        yield (
            f"channel {agent} (agent) is a second microphone and not the playback, so the user is cancelled "
            f"as echo: {_CHOOSE}"
        )
    elif _gets_a_turn(sample, pipeline):
        return
    elif agent is None:
        yield "this speech gets no turn: say a whole sentence, and check [decisions] in the config"
    else:
        yield (
            f"the user gets no turn, since channel {agent} (agent) sounds whenever channel {user} does: "
            f"speak after the agent has finished. If you did, that channel is a second microphone: {_CHOOSE}"
        )
