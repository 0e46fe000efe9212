"""A synthetic kiosk dialogue, for the demo, the benchmarks and the tests."""

from pathlib import Path
from typing import Literal

import msgspec

DIALOGUE = Path(__file__).with_name("dialogue.flac")
"""Two channels, [user, agent], at 16 kHz."""


class Line(msgspec.Struct, frozen=True):
    speaker: Literal["user", "agent"]
    role: Literal["turn", "pause", "backchannel", "interruption"]
    """A "pause" line is followed by a silence in which its speaker keeps the floor."""
    start_s: float
    end_s: float
    text: str


def script() -> list[Line]:
    """What is said in the dialogue, in order of starting."""
    return msgspec.json.decode(DIALOGUE.with_suffix(".json").read_bytes(), type=list[Line])
