"""What a client may tell the service, or a caller the pipeline."""

from dataclasses import dataclass
from typing import Literal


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
class Reset:
    """A new visitor: forget everything heard so far."""

    type: Literal["reset"] = "reset"


@dataclass(frozen=True, kw_only=True)
class GetStatus:
    """Ask for a health report."""

    type: Literal["status"] = "status"


Request = Subscribe | Agent | Reset | GetStatus
