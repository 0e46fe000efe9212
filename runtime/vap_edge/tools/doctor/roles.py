"""Which channel looks like the user's microphone, and which like the playback reference."""

import numpy as np

from vap_edge.hearing.blocks import BlockFeeder
from vap_edge.hearing.channels import ChannelMap
from vap_edge.hearing.echo.control import EchoControl
from vap_edge.tools.doctor.channels import Channel
from vap_edge.tools.doctor.sample import Sample

_RATE, _BLOCK = 16_000, 640
# An array's microphones repeat each other too, but within this time.
_SAME_PLACE_S = 0.002
_CLEANER_DB = 6
_CANDIDATES = 3


def _delay_s(sample: Sample, microphone: int, reference: int) -> float | None:
    """How much later the one repeats the other, by the test that the service uses."""
    block = np.zeros((2, _BLOCK), np.float32)
    feeder = BlockFeeder(block, _RATE, sample.sample_rate, [microphone, reference])
    echo = EchoControl(block, _RATE, cancel=False)
    start = 0
    while echo.delay_s is None and start + (count := feeder.missing) <= len(sample.audio):
        feeder.feed(sample.audio, start, count)
        echo.process()
        start += count
    return echo.delay_s


def _likeliest_user(channels: list[Channel], agent: int | None) -> int:
    """The first with a fair share of the speech, since arrays put their processed channel first."""
    others = [index for index in range(len(channels)) if index != agent] or [0]
    if agent is not None:  # a stereo reference has a twin, which is no microphone either
        others = [index for index in others if not channels[index].pristine] or others
    most_s = max(channels[index].speech_s for index in others)
    return min(others, key=lambda index: (bool(channels[index].dead), channels[index].speech_s < most_s / 2))


def _is_cleaner(reference: Channel, microphone: Channel) -> bool:
    return reference.pristine or reference.range_db > microphone.range_db + _CLEANER_DB


def is_second_microphone(microphone: Channel, reference: Channel, delay_s: float | None) -> bool:
    """It has the same sound at the same time, and the same room's noise."""
    return delay_s is not None and abs(delay_s) <= _SAME_PLACE_S and not _is_cleaner(reference, microphone)


def _is_reference(sample: Sample, channels: list[Channel], user: int, agent: int) -> bool:
    microphone, reference = channels[user], channels[agent]
    if reference.pristine and not microphone.pristine and not sample.live and len(channels) == 2:
        return agent == 1 or _delay_s(sample, user, agent) is not None
    if not _is_cleaner(reference, microphone):
        return False
    delay_s = _delay_s(sample, user, agent)
    if delay_s is None:
        return reference.pristine and not microphone.pristine
    return delay_s > _SAME_PLACE_S


def _is_second_speaker(sample: Sample, channels: list[Channel]) -> bool:
    """A file's second channel is the agent by convention, unless it is a stereo microphone's other half."""
    if sample.live or len(channels) != 2 or not channels[1].has_speech:
        return False
    if np.array_equal(sample.audio[:, 0], sample.audio[:, 1]):
        return False
    delay_s = _delay_s(sample, 0, 1)
    return not channels[0].has_speech or delay_s is None or abs(delay_s) > _SAME_PLACE_S


def is_echoed(sample: Sample, roles: ChannelMap) -> bool:
    """Whether the user's channel repeats the agent's, which proves the roles."""
    return roles.agent is not None and (_delay_s(sample, roles.user, roles.agent) or 0) > _SAME_PLACE_S


def guess_roles(sample: Sample, channels: list[Channel]) -> ChannelMap:
    """From the audio alone. The agent is None if no channel looks like it."""
    speaking = [index for index, channel in enumerate(channels) if channel.has_speech]
    for agent in sorted(speaking, key=lambda index: -channels[index].range_db)[:_CANDIDATES]:
        user = _likeliest_user(channels, agent)
        if user != agent and not channels[user].dead and _is_reference(sample, channels, user, agent):
            return ChannelMap(user, agent)
    if _is_second_speaker(sample, channels):
        return ChannelMap(0, 1)
    return ChannelMap(_likeliest_user(channels, None), None)
