"""What a client may tell the service, or a caller the pipeline."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec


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
class Reset:
    """A new visitor: forget everything heard so far."""

    type: Literal["reset"] = "reset"


@dataclass(frozen=True, kw_only=True)
class GetStatus:
    """Ask for a health report."""

    type: Literal["status"] = "status"


Request = Subscribe | Agent | AgentAudio | Reset | GetStatus
