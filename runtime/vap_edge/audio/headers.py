"""How long a file's header says that it is, in bytes. FFmpeg does not tell, or compare."""

from vap_edge.audio.stream import ByteStream

# A WAV header written before the length was known gives nothing, or about 2 or 4 GiB.
_BARE_HEADER_BYTES, _UNKNOWN_BYTES = 128, 0x7FFF0000
_MAX_BOXES = 100_000


def is_mp4(head: bytes) -> bool:
    return head[4:8] == b"ftyp"


def _chunk_bytes(head: bytes) -> int:
    if head.startswith(b"RIFF"):
        return int.from_bytes(head[4:8], "little") + 8
    if head.startswith(b"FORM"):  # AIFF
        return int.from_bytes(head[4:8], "big") + 8
    return int.from_bytes(head[16:24], "little") if head.startswith(b"riff") else 0  # Wave64


def is_endless(stream: ByteStream) -> bool:
    """Whether the length is only a recorder's stand-in, which the audio may go past."""
    return _chunk_bytes(stream.peek(24)) >= max(_UNKNOWN_BYTES, (stream.size or 0) + 1)


def promised_bytes(stream: ByteStream) -> int | None:
    """Call at the start of the stream."""
    head = stream.peek(24)
    if is_mp4(head) and stream.size:
        return _second_mp4_at(stream)
    return _chunk_bytes(head) if _chunk_bytes(head) > _BARE_HEADER_BYTES and not is_endless(stream) else None


def _second_mp4_at(stream: ByteStream) -> int | None:
    found, position = None, 0
    for _ in range(_MAX_BOXES):
        box = stream.peek(16)
        if position and is_mp4(box):
            found = position
            break
        size = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4], "big")
        if size < 8 or stream.seek(position := position + size) < 0:
            break
    stream.seek(0)
    return found
