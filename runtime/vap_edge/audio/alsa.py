"""An ALSA capture handle. Only one thread may use it at a time: closing it during a read crashes."""

import ctypes
import errno
import functools
import select
from typing import Any, NamedTuple, get_args

from vap_edge.audio import formats
from vap_edge.audio.samples import Samples
from vap_edge.errors import VapEdgeError, needs_extra

# A deep buffer adds no delay, and rides out a spell in which the capture thread is not scheduled.
BUFFER_S = 0.5


class DeviceError(VapEdgeError):
    """The device can't be opened, or has stopped working."""


class OverrunError(Exception):
    """The device's buffer filled up, and an unknown amount of audio is gone."""


class Stream(NamedTuple):
    sample_rate: int
    channels: int
    format: formats.FormatName


@functools.cache
def _silence_libasound() -> object:
    """libasound prints its own lines about failures that we report. The cache keeps the handler alive."""
    handler = ctypes.CFUNCTYPE(None)(lambda: None)
    ctypes.CDLL("libasound.so.2").snd_lib_error_set_handler(handler)
    return handler


def _reason(error: Exception) -> str:
    """pyalsaaudio's errors are text alone, with the device's name in brackets at the end."""
    return str(error).partition(" [")[0]


class Capture:
    """Asks for `wanted`; `stream` is what the device gave, which is the nearest that it has."""

    def __init__(self, device: str, wanted: Stream, period_s: float) -> None:
        with needs_extra("alsa"):
            import alsaaudio
        _silence_libasound()
        self.device = device
        self._failure: type[Exception] = alsaaudio.ALSAAudioError
        try:
            self._pcm: Any = alsaaudio.PCM(
                type=alsaaudio.PCM_CAPTURE,
                mode=alsaaudio.PCM_NONBLOCK,
                device=device,
                rate=wanted.sample_rate,
                channels=wanted.channels,
                format=getattr(alsaaudio, f"PCM_FORMAT_{wanted.format}"),
                periodsize=round(wanted.sample_rate * period_s),
                periods=round(BUFFER_S / period_s),
            )
        except self._failure as error:
            remedy = "give --device one of the names that `arecord -L` lists"
            if "busy" in str(error):
                remedy = "stop the program that is using it, or share it through dsnoop"
            elif "Permission" in str(error):
                remedy = "add this user to the 'audio' group"
            raise DeviceError(
                f"cannot open the capture device '{device}' ({_reason(error)}): {remedy}"
            ) from error
        info = self._pcm.info()
        self.stream = Stream(info["rate"], info["channels"], info["format_name"])
        if self.stream.format not in get_args(formats.FormatName):
            self.close()
            raise DeviceError(
                f"the capture device '{device}' gives {self.stream.format} samples: set audio.format to one "
                "that it has, or open it as plughw instead of hw"
            )
        self._descriptors = [descriptor for descriptor, _ in self._pcm.polldescriptors()]
        self._poll = select.poll()
        for descriptor, mask in self._pcm.polldescriptors():
            self._poll.register(descriptor, mask)

    def read(self, timeout_s: float) -> Samples | None:
        """Up to a period, as [n, channels]. With nothing to give, waits a while for more and returns None."""
        try:
            # Reading comes first, since that is what starts the device, after opening and after an overrun.
            count, data = self._pcm.read()
            if count == 0:
                ready = dict(self._poll.poll(timeout_s * 1000))
                # Plugins keep their descriptor ready until this has been called.
                self._pcm.polldescriptors_revents([(fd, ready.get(fd, 0)) for fd in self._descriptors])
                return None
        except self._failure as error:
            raise DeviceError(f"{self.device}: {_reason(error)}") from error
        if count == -errno.EPIPE:
            raise OverrunError
        return formats.decode(data, self.stream.format, self.stream.channels)

    def close(self) -> None:
        self._pcm.close()
