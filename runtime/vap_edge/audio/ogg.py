"""Ogg files that were joined end to end, each of which needs a decoder of its own."""

import zlib

from vap_edge.audio.stream import ByteStream

MAGIC = b"OggS"
_HEADER_BYTES = 27
_FLAGS, _CHECKSUM = 5, slice(22, 26)
_FIRST_PAGE, _LAST_PAGE = 2, 4
_MAX_TAG_BYTES = 1 << 20
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _intact(page: bytes) -> bool:
    """Ogg's checksum is zlib's, with the bits in the other order and none inverted."""
    blanked = page[: _CHECKSUM.start] + bytes(4) + page[_CHECKSUM.stop :]
    checksum = zlib.crc32(blanked.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return checksum.to_bytes(4, "big").translate(_MIRRORED) == page[_CHECKSUM]


class OggLink:
    """The bytes of the next of the joined files. It ends early at a bad page, which FFmpeg would skip."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream
        self._left_in_page = 0
        self._flags = _FIRST_PAGE
        self.damaged = False
        self.has_next = False

    def read(self, size: int) -> bytes:
        self._left_in_page = self._left_in_page or self._next_page_bytes()
        data = self._stream.read(min(size, self._left_in_page))
        self._left_in_page -= len(data)
        return data

    def _next_page_bytes(self) -> int:
        peek = self._stream.peek
        header = peek(_HEADER_BYTES)
        if len(header) < _HEADER_BYTES or not header.startswith(MAGIC):
            tag = self._flags & _LAST_PAGE and MAGIC not in peek(_MAX_TAG_BYTES)
            self.damaged = bool(header) and not tag
            return 0
        if header[_FLAGS] & _FIRST_PAGE and not self._flags & _FIRST_PAGE:
            self.has_next = True
            return 0
        sizes = peek(_HEADER_BYTES + header[-1])[_HEADER_BYTES:]
        page = peek(_HEADER_BYTES + len(sizes) + sum(sizes))
        self._flags, self.damaged = header[_FLAGS], not _intact(page)
        return 0 if self.damaged else len(page)
