"""A tape on disk: `MAGIC`, a `Header`, then everything that the pipeline was given, in order.

Each part is MessagePack, after its length and its CRC-32 (little-endian, 32 bits each). Nothing is
rewritten and there is no index, so a tape that was cut off anywhere is good up to there.
"""

import struct
import zlib
from typing import Any, Literal

import msgspec

from vap_edge.audio.files import TAPE_MAGIC

MAGIC = TAPE_MAGIC
FORMAT_VERSION = 1
PREFIX = struct.Struct("<II")
MAX_PART_BYTES = 1 << 27


class Versioned(msgspec.Struct):
    format_version: int


class Header(Versioned):
    sample_rate: int
    channels: int
    config: dict[str, Any]
    """Every key, so that a later release's defaults change nothing."""
    model_hashes: dict[str, str]


class _Entry(msgspec.Struct, array_like=True):
    t: float
    """Stream time once it has been applied."""


class Heard(_Entry, tag="audio"):
    format: Literal["S16_LE", "FLOAT_LE"]
    pcm: bytes
    failed: bool
    """The model failed on it."""


class Sent(_Entry, tag="request"):
    line: bytes
    """A client's message, as JSON."""


class Lost(_Entry, tag="gap"):
    seconds: float


class Said(_Entry, tag="message"):
    line: bytes
    """A `fault` or `recovered` that the service raised around the pipeline, as JSON."""


Entry = Heard | Sent | Lost | Said


def packed(part: msgspec.Struct) -> bytes:
    data = msgspec.msgpack.encode(part)
    return PREFIX.pack(len(data), zlib.crc32(data)) + data
