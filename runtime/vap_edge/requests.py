"""What a client may tell the service, or a caller the pipeline."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

import msgspec

from vap_edge.errors import InputError
from vap_edge.messages import AGENT

MAX_GROUP = 16
"""People, the agent aside."""

MAX_TEXT_CHARACTERS = 10_000
MAX_DIGITS = 32

Answer = Literal["yes_no", "short", "long", "digits"]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]


@dataclass(frozen=True, kw_only=True)
class Subscribe:
    """Choose whether this connection gets frames, and the user's audio, as well as events."""

    type: Literal["subscribe"] = "subscribe"
    frames: bool = False
    audio: bool = False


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
class Transcript:
    """All the words recognised so far in this turn or overlap."""

    type: Literal["transcript"] = "transcript"
    text: str = field(repr=False)
    end: float | None = None
    """They cover the speech up to this stream time. The default is now."""
    language: Name | None = None

    def __post_init__(self) -> None:
        if len(self.text) > MAX_TEXT_CHARACTERS:
            raise InputError(f"the text is over {MAX_TEXT_CHARACTERS} characters: send only this turn's")
        if self.end is not None and not 0 <= self.end < math.inf:
            raise InputError(f"end is {self.end}: give stream seconds, or leave it out")
        object.__setattr__(self, "end", None if self.end is None else float(self.end))  # it may be NumPy's
        # Half of a surrogate pair is no character, and could not be sent on.
        object.__setattr__(self, "text", self.text.encode(errors="replace").decode())


@dataclass(frozen=True, kw_only=True)
class Expect:
    """What the agent has asked for. It stands until the next turn ends."""

    type: Literal["expect"] = "expect"
    answer: Answer
    count: int | None = None
    """How many digits."""

    def __post_init__(self) -> None:
        if self.answer not in get_args(Answer):
            raise InputError(f"answer is {self.answer!r}: give one of {', '.join(get_args(Answer))}")
        if self.count is not None and not (self.answer == "digits" and 1 <= self.count <= MAX_DIGITS):
            raise InputError(f'count is {self.count}: give 1 to {MAX_DIGITS}, and only with "digits"')


@dataclass(frozen=True, kw_only=True)
class Reset:
    """A new visitor: forget everything heard so far, except how the room echoes."""

    type: Literal["reset"] = "reset"


@dataclass(frozen=True, kw_only=True)
class GetStatus:
    """Ask for a health report."""

    type: Literal["status"] = "status"


Request = Subscribe | Agent | AgentAudio | Activity | Presence | Transcript | Expect | Reset | GetStatus
