"""A file's bytes, as the decoder is allowed to see them."""

import io
import os
from typing import Protocol


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class ByteStream:
    """A file or a pipe, with no name and no size: FFmpeg would guess a format and a length from those.

    An exception can't pass through FFmpeg. It ends the stream, and `check` raises it.
    """

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self._ahead = b""
        self._failure: BaseException | None = None
        self.size = os.fstat(file.fileno()).st_size if file.seekable() else None
        self.position = 0
        # FFmpeg disbelieves an MP3's header if the size is unknown, but not if it is said to be one byte.
        self._mp3 = self.peek(3).startswith((b"ID3", b"\xff"))

    def seekable(self) -> bool:
        return self.size is not None or self._mp3

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            return 0 if self._mp3 else -1
        if self.size is None:
            while self.position < offset and self.read(min(offset - self.position, 1 << 16)):
                pass
        elif 0 <= offset < 1 << 40:
            self._ahead, self.position = b"", self._file.seek(offset)
        return offset if self.position == offset else -1

    def _more(self, size: int) -> bytes:
        try:
            return b"" if self._failure else self._file.read(size)
        except BaseException as failure:
            self._failure = failure
            return b""

    def peek(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        while len(self._ahead) < size and (more := self._more(size - len(self._ahead))):
            self._ahead += more
        return self._ahead[:size]

    def read(self, size: int) -> bytes:
        data, self._ahead = self._ahead[:size] or self._more(size), self._ahead[size:]
        self.position += len(data)
        return data

    def check(self) -> None:
        if self._failure:
            raise self._failure
