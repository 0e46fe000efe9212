"""Bytes to samples, by FFmpeg through PyAV."""

import itertools
import logging
from collections.abc import Generator, Iterator
from typing import Any

import av
import numpy as np

from vap_edge.audio import headers, ogg
from vap_edge.audio.resample import decimate_blocks, resample_blocks
from vap_edge.audio.samples import MAX_CHANNELS, Samples, check_rate
from vap_edge.audio.stream import ByteStream, Readable
from vap_edge.errors import InputError, about

_FORMATS = "aac,aiff,amr,asf,au,avi,caf,flac,ircam,matroska,mov,mp3,nistsphere,ogg,voc,w64,wav,wv"
_OPTIONS = {
    # No playlists, and nothing but the bytes that FFmpeg is handed.
    "format_whitelist": _FORMATS,
    "protocol_whitelist": "none",
    # Or a live pipe's first seconds are held back.
    "max_probe_packets": "1",
    "analyzeduration": "100000",
}
# Tags need not be UTF-8. PyAV 19 allows for that by itself, and Python 3.10 can have only an earlier one.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
# Bare runs of frames, with tags anywhere between them.
_BARE = ("mp3", "aac")
# Their packets have times of their own, so the samples need not add up to the length.
_TIMED = ("mov", "matroska", "asf", "avi")
_SLACK_S = 0.15  # for a codec's padding
_SLACK_BYTES, _TAG_BYTES = 64, 4096
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
# FFmpeg sorts Ogg's channels as loudspeakers. These put them back in the order of the file.
_OGG_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}

log = logging.getLogger(__name__)


class Decoder:
    """`sample_rate` is that of the first audio, and is set once `pieces` has given any."""

    def __init__(self, stream: ByteStream, name: str) -> None:
        self._stream = stream
        self._name = name
        self._head = stream.peek(12)
        self._decoded_s = 0.0
        self.sample_rate = 0
        self._promised_bytes, self._endless = headers.promised_bytes(stream), headers.is_endless(stream)

    def pieces(self) -> Generator[Samples, None, None]:
        """[n, channels]. Damage is raised after all the audio that comes before it."""
        try:
            if not self._head.startswith(ogg.MAGIC):
                yield from self._part(self._stream)
                return
            while True:
                yield from self._part(link := ogg.OggLink(self._stream))
                if link.damaged:
                    raise self._damaged()
                if not link.has_next:
                    return
        finally:
            self._stream.check()

    def _damaged(self, promised_s: float | None = None) -> InputError:
        promise = f" of the {promised_s:.1f} s in its header" if promised_s else ""
        return InputError(
            f"{self._name} is damaged or cut short, after {self._decoded_s:.1f} s{promise}: copy it again"
        )

    def _unreadable(self) -> InputError:
        if headers.is_mp4(self._head) and self._stream.size is None and not self._decoded_s:
            return InputError(f"{self._name} is an MP4 whose index comes last: give it as a file")
        if self._decoded_s or headers.is_mp4(self._head) or self._head.startswith((ogg.MAGIC, b"fLaC")):
            return self._damaged()
        remedy = (
            "give a WAV, FLAC, Ogg, MP3, AAC, MP4 or WebM file"
            if self._stream.size is not None
            else "pipe it in as WAV"
        )
        return InputError(f"{self._name} is empty or not audio: {remedy}")

    def _part(self, source: Readable) -> Iterator[Samples]:
        options = _OPTIONS | ({"ignore_length": "1"} if self._endless else {})
        try:
            with av.open(source, "r", container_options=options, **_ANY_TAGS) as container:
                if not (tracks := container.streams.audio) or tracks[0].codec_context is None:
                    raise InputError(f"{self._name} has no sound track that can be decoded: give audio")
                if len(tracks) > 1:
                    log.warning("%s has %d sound tracks: only the first is read", self._name, len(tracks))
                yield from self._converted(self._frames(container, tracks[0]), tracks[0])
        except av.FFmpegError as error:
            raise self._unreadable() from error

    def _frames(self, container: Any, track: Any) -> Iterator[av.AudioFrame]:
        kind = container.format.name.partition(",")[0]
        reached_s, reached_byte, skipped = 0.0, 0, 0
        for packet in container.demux():
            if packet.pts is not None and kind in _TIMED:
                reached_s = max(reached_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index != track.index:
                continue
            reached_byte = max(reached_byte, (packet.pos or 0) + packet.size)
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                half_a_sample = track.codec_context.name.startswith("pcm_")
                if kind not in _BARE and not half_a_sample:
                    raise
                skipped += not (half_a_sample or b"ID3" in bytes(packet) or b"TAG" in bytes(packet))
                continue
            for frame in frames:
                self._decoded_s += frame.samples / frame.sample_rate
                yield frame
        if not self._decoded_s and kind in (*_BARE, "mov"):
            raise self._unreadable()
        if skipped:
            log.warning("%s has %d damaged frame(s), which are left out", self._name, skipped)
        if self._promised_bytes:
            self._check_size(self._promised_bytes, reached_byte)
        elif kind in _TIMED:
            self._check_length(reached_s, (container.duration or 0) / av.time_base)
        elif kind != "ogg" and not self._endless:
            length = track.duration or (track.frames if kind == "caf" else 0)
            self._check_length(self._decoded_s, float(length * track.time_base))

    def _check_length(self, reached_s: float, promised_s: float) -> None:
        if reached_s < promised_s - _SLACK_S:
            raise self._damaged(promised_s)

    def _check_size(self, promised_bytes: int, reached_byte: int) -> None:
        held_bytes = self._stream.size or self._stream.position
        if held_bytes < promised_bytes - _SLACK_BYTES:
            raise self._damaged(self._decoded_s * promised_bytes / held_bytes)
        if held_bytes > max(promised_bytes, reached_byte) + _TAG_BYTES:
            raise InputError(
                f"{self._name} goes on after the {self._decoded_s:.1f} s in its header: "
                "join files with ffmpeg, or mend an unfinished WAV with `sox --ignore-length OLD NEW`"
            )

    def _converted(self, frames: Iterator[av.AudioFrame], track: Any) -> Iterator[Samples]:
        """As floats at `sample_rate`, whatever changes on the way."""
        runs = itertools.groupby(frames, lambda frame: (frame.sample_rate, frame.layout.nb_channels))
        for (rate, channels), run in runs:
            with about(self._name):
                check_rate(rate)
            if channels > MAX_CHANNELS:
                raise InputError(f"{self._name} has {channels} channels: give {MAX_CHANNELS} at most")
            self.sample_rate = self.sample_rate or _recorded_rate(track, rate)
            order = _OGG_ORDERS.get(channels) if self._head.startswith(ogg.MAGIC) else None
            pieces = (_samples(frame, order) for frame in run)
            if rate == self.sample_rate:
                yield from pieces
            elif rate % self.sample_rate:
                yield from resample_blocks(pieces, channels, self.sample_rate / rate)
            else:
                yield from decimate_blocks(pieces, channels, rate // self.sample_rate)


def _samples(frame: Any, order: list[int] | None) -> Samples:
    """Not by PyAV's resampler, whose threads live on until the next garbage collection."""
    kind, channels = np.dtype(_SAMPLE_TYPES[frame.format.packed.name]), frame.layout.nb_channels
    if frame.format.is_planar:
        raw = np.stack(
            [np.frombuffer(plane, kind, frame.samples) for plane in frame.planes[:channels]], axis=1
        )
    else:
        raw = np.frombuffer(frame.planes[0], kind, frame.samples * channels).reshape(-1, channels)
    with np.errstate(over="ignore", invalid="ignore"):  # whoever reads them refuses such values
        samples = np.array(raw if order is None else raw[:, order], np.float32, order="C")
    if kind.kind != "f":
        samples *= np.float32(2.0 ** (1 - 8 * kind.itemsize))
    return samples - 1 if kind.kind == "u" else samples


def _recorded_rate(track: Any, decoded_rate: int) -> int:
    """FFmpeg gives all Opus at 48 kHz. Its header has the rate that it was made from."""
    header = track.codec_context.extradata or b""
    if not header.startswith(b"OpusHead"):
        return decoded_rate
    rate = int.from_bytes(header[12:16], "little")
    return rate if rate in _OPUS_RATES else decoded_rate
