"""Which channel of a stream is whose."""

from typing import NamedTuple

from vap_edge.audio.samples import MAX_CHANNELS
from vap_edge.config import AudioConfig, Config
from vap_edge.errors import InputError
from vap_edge.messages import AGENT
from vap_edge.requests import MAX_GROUP


class ChannelMap(NamedTuple):
    user: int
    agent: int | None
    """None where the agent's audio is absent."""


class Roles(NamedTuple):
    """Worked out once for a pipeline. Whatever else needs to know asks for `Pipeline.roles`."""

    microphones: dict[str, int]
    """The channel of the "user", or of each of a group."""
    agent: int | None
    agent_is_assumed: bool
    """Only the convention that two channels are [user, agent] says that there is an agent."""

    @property
    def by_name(self) -> dict[str, int]:
        return self.microphones if self.agent is None else self.microphones | {AGENT: self.agent}


def resolve_roles(config: Config, channels: int) -> Roles:
    if not isinstance(channels, int) or not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"channels is {channels!r}: give a whole number from 1 to {MAX_CHANNELS}")
    audio = config.audio
    user, agent = map_channels(audio, channels)
    microphones = _map_microphones(config, channels) if config.group.has_microphones else {"user": user}
    assumed = agent is not None and audio.agent_channel == "auto" and audio.agent_device is None
    return Roles(microphones, agent, assumed)


def map_channels(config: AudioConfig, channels: int) -> ChannelMap:
    """One channel is the user, and two are [user, agent], unless the config says otherwise."""
    if channels > 2 and config.user_channel is None and config.agent_channel == "auto":
        raise InputError(
            f"the audio has {channels} channels: say which is whose with audio.user_channel "
            "and audio.agent_channel in the config"
        )
    user = config.user_channel or 0
    agent = None if isinstance(config.agent_channel, str) else config.agent_channel
    if config.agent_device is not None:
        # The channel numbers are those of two devices, whose audio comes side by side as [user, agent].
        return ChannelMap(0, 1 if channels > 1 else None)
    if config.agent_channel == "auto" and channels == 2:
        agent = 1 - user
    for key, channel in (("user_channel", user), ("agent_channel", agent)):
        if channel is not None and channel >= channels:
            raise InputError(
                f"audio.{key} is {channel}, but the audio has {channels} channel(s), counted from 0: "
                "change it in the config"
            )
    return ChannelMap(user, agent)


def _map_microphones(config: Config, channels: int) -> dict[str, int]:
    """Each participant's channel. By default every channel but the agent's is one, named by its number."""
    others = {str(channel): channel for channel in range(channels) if channel != config.audio.agent_channel}
    microphones = config.group.microphones or others
    if not 2 <= len(microphones) <= MAX_GROUP:
        raise InputError(
            f"a group needs 2 to {MAX_GROUP} microphones, and the audio gives {len(microphones)}: "
            "list them in group.microphones in the config"
        )
    for name, channel in microphones.items():
        if channel >= channels:
            raise InputError(
                f"group.microphones puts '{name}' on channel {channel}, but the audio has {channels} "
                "channel(s), counted from 0: change it in the config"
            )
    return microphones
