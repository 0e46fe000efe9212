"""Reading a tape, in constant memory."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from vap_edge.errors import InputError
from vap_edge.tape.format import FORMAT_VERSION, MAGIC, MAX_PART_BYTES, PREFIX, Entry, Header, Versioned

log = logging.getLogger(__name__)


class PartReader:
    """The parts that follow `magic`, in either kind of tape."""

    def __init__(self, path: Path, magic: bytes, header: type[Versioned]) -> None:
        self._path = path
        self._size = path.stat().st_size
        with ExitStack() as opened:
            self._file = opened.enter_context(path.open("rb"))
            self._file.seek(len(magic))
            data = self._read_part()
            if data is None:
                raise self.damaged()
            version = self._decode(msgspec.msgpack.Decoder(Versioned), data).format_version
            if version > FORMAT_VERSION:
                raise InputError(f"{path} is a tape of format {version}: upgrade vap-edge to read it")
            self.header = self._decode(msgspec.msgpack.Decoder(header), data)
            self._opened = opened.pop_all()

    @property
    def share_read(self) -> float:
        return min(self._file.tell() / self._size, 1.0)

    def damaged(self) -> InputError:
        return InputError(f"{self._path} is damaged before byte {self._file.tell()}: copy it again")

    def _decode(self, decoder: "msgspec.msgpack.Decoder[Any]", data: bytes) -> Any:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError as error:
            raise self.damaged() from error

    def _read_part(self) -> bytes | None:
        """None at the end, wherever a kill or a power cut has put that."""
        prefix = self._file.read(PREFIX.size)
        if not prefix:
            return None
        length, checksum = PREFIX.unpack(prefix.ljust(PREFIX.size, b"\0"))
        data = self._file.read(min(length, MAX_PART_BYTES))
        if data and zlib.crc32(data) == checksum:
            return data
        # After a power cut, the blocks that never reached the disk read as zeros.
        if length > MAX_PART_BYTES or any(rest.strip(b"\0") for rest in iter(self._read_on, b"")):
            raise self.damaged()
        log.warning("%s was cut off: its last, unfinished entry is left out", self._path)
        return None

    def _read_on(self) -> bytes:
        return self._file.read(1 << 16)

    def parts(self, kind: Any) -> Iterator[Any]:
        decoder = msgspec.msgpack.Decoder(kind)
        while data := self._read_part():
            yield self._decode(decoder, data)

    def close(self) -> None:
        self._opened.close()


class TapeReader(PartReader):
    header: Header

    def __init__(self, path: Path) -> None:
        super().__init__(path, MAGIC, Header)

    def entries(self) -> Iterator[Entry]:
        return self.parts(Entry)
