"""What a client may tell the service, or a caller the pipeline."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from vap_edge.errors import InputError
from vap_edge.messages import AGENT

MAX_GROUP = 16
"""People, the agent aside."""

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]


@dataclass(frozen=True, kw_only=True)
class Subscribe:
    """Choose whether this connection gets frames as well as events."""

    type: Literal["subscribe"] = "subscribe"
    frames: bool = False


@dataclass(frozen=True, kw_only=True)
class Agent:
    """The agent's voice activity, where its audio is not captured."""

    type: Literal["agent"] = "agent"
    speaking: bool


@dataclass(frozen=True, kw_only=True)
class AgentAudio:
    """The agent's audio, queued to play from now."""

    type: Literal["agent_audio"] = "agent_audio"
    sample_rate: Annotated[int, msgspec.Meta(ge=8_000, le=96_000)]
    pcm: bytes
    """One channel of little-endian int16. In JSON it is base64."""


@dataclass(frozen=True, kw_only=True)
class Activity:
    """Who is speaking in a group, from now until the next such message."""

    type: Literal["activity"] = "activity"
    speaking: tuple[Name, ...]
    present: tuple[Name, ...] | None = None
    """Everybody who is there, if the sender knows."""

    def __post_init__(self) -> None:
        if (people := len({*self.speaking, *(self.present or ())} - {AGENT})) > MAX_GROUP:
            raise InputError(f"it names {people} people, and a group has {MAX_GROUP} at most")


@dataclass(frozen=True, kw_only=True)
class Presence:
    """From a camera or a sensor: whether anybody is there. While nobody is, nothing is a turn."""

    type: Literal["presence"] = "presence"
    present: bool


@dataclass(frozen=True, kw_only=True)
class Reset:
    """A new visitor: forget everything heard so far, except how the room echoes."""

    type: Literal["reset"] = "reset"


@dataclass(frozen=True, kw_only=True)
class GetStatus:
    """Ask for a health report."""

    type: Literal["status"] = "status"


Request = Subscribe | Agent | AgentAudio | Activity | Presence | Reset | GetStatus
