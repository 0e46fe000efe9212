"""An ALSA capture handle. Only one thread may use it at a time: closing it during a read crashes."""

import ctypes
import errno
import functools
import select
import time
from pathlib import Path
from typing import Any, NamedTuple, get_args

from vap_edge.audio import formats
from vap_edge.audio.samples import Samples
from vap_edge.errors import VapEdgeError, needs_extra

# A deep buffer adds no delay, and rides out a spell in which the capture thread is not scheduled.
BUFFER_S = 0.5
# Some plugins block, or never run dry, so one call reads for no longer than this.
_MAX_DRAIN_S = 0.002


class DeviceError(VapEdgeError):
    """The device can't be opened, or has stopped working."""

    @property
    def busy(self) -> bool:
        return "resource busy" in str(self).lower()


class OverrunError(Exception):
    """The device's buffer filled up, and an unknown amount of audio is gone."""


class Stream(NamedTuple):
    sample_rate: int
    channels: int
    format: formats.FormatName


@functools.cache
def silence_libasound() -> object:
    """libasound prints its own lines about failures that we report. The cache keeps the handler alive."""
    handler = ctypes.CFUNCTYPE(None)(lambda: None)
    ctypes.CDLL("libasound.so.2").snd_lib_error_set_handler(handler)
    return handler


def _uses_sound_server() -> bool:
    libraries = Path("/proc/self/maps").read_bytes()
    return b"_pcm_pulse" in libraries or b"_pcm_pipewire" in libraries


def _is_sound_timer(descriptor: int) -> bool:
    return Path(f"/proc/self/fd/{descriptor}").resolve() == Path("/dev/snd/timer")


def reason_of(error: Exception) -> str:
    """pyalsaaudio's errors are text alone, with the device's name in brackets at the end."""
    return str(error).partition(" [")[0]


def capture_devices() -> list[str]:
    """The names that `arecord -L` lists."""
    with needs_extra("alsa"):
        import alsaaudio
    silence_libasound()
    return [name for name in alsaaudio.pcms(alsaaudio.PCM_CAPTURE) if name != "null"]


def _open_pcm(device: str, wanted: Stream, period_frames: int, periods: int) -> Any:
    with needs_extra("alsa"):
        import alsaaudio
    silence_libasound()
    try:
        return alsaaudio.PCM(
            type=alsaaudio.PCM_CAPTURE,
            mode=alsaaudio.PCM_NONBLOCK,
            device=device,
            rate=wanted.sample_rate,
            channels=wanted.channels,
            format=getattr(alsaaudio, f"PCM_FORMAT_{wanted.format}"),
            periodsize=period_frames,
            periods=periods,
        )
    except alsaaudio.ALSAAudioError as error:
        remedy = "give --device one of the names that `vap-edge doctor` lists"
        if "busy" in str(error):
            remedy = "stop the program that is using it, or share it through dsnoop"
        elif "Permission" in str(error):
            remedy = "add this user to the 'audio' group"
        raise DeviceError(
            f"cannot open the capture device '{device}' ({reason_of(error)}): {remedy}"
        ) from error


def _open_with_deep_buffer(device: str, wanted: Stream, period_s: float) -> Any:
    """The buffer is asked for in periods, so a device that insists on shorter ones needs more of them."""
    periods = round(BUFFER_S / period_s)
    pcm = _open_pcm(device, wanted, round(wanted.sample_rate * period_s), periods)
    info = pcm.info()
    needed = round(BUFFER_S * info["rate"] / info["period_size"])
    if needed <= max(periods, info["periods"]):
        return pcm
    pcm.close()
    return _open_pcm(device, wanted, info["period_size"], needed)


class Capture:
    """Asks for `wanted`; `stream` is what the device gave, which is the nearest that it has."""

    def __init__(self, device: str, wanted: Stream, period_s: float) -> None:
        self._pcm = _open_with_deep_buffer(device, wanted, period_s)
        import alsaaudio

        self.device = device
        self._failure: type[Exception] = alsaaudio.ALSAAudioError
        info = self._pcm.info()
        self.stream = Stream(info["rate"], info["channels"], info["format_name"])
        if self.stream.format not in get_args(formats.FormatName):
            self.close()
            raise DeviceError(
                f"the capture device '{device}' gives {self.stream.format} samples: set audio.format to one "
                "that it has, or open it as plughw instead of hw"
            )
        self.period_frames: int = info["period_size"]
        self.buffer_frames: int = info["buffer_size"]
        self._descriptors = [descriptor for descriptor, _ in self._pcm.polldescriptors()]
        # A sound server hands audio over in pieces of its own, whatever the period. dsnoop wakes us by a
        # timer, at the card's periods, and ours begin wherever we happened to join.
        server = info["card_no"] < 0 and _uses_sound_server()
        self._has_periods = not server and not any(map(_is_sound_timer, self._descriptors))
        exact = self.period_frames == round(self.stream.sample_rate * period_s)
        self.keeps_period = exact and self._has_periods
        self._most_frames = round(BUFFER_S * self.stream.sample_rate / 2)
        self._started = self._drained = False
        self._poll = select.poll()
        for descriptor, mask in self._pcm.polldescriptors():
            self._poll.register(descriptor, mask)

    def read(self, timeout_s: float) -> Samples | None:
        """What has been captured, as [n, channels]. Waits a while for some, and may still return None.

        A card wakes its reader only when a whole period is unread. Had we taken the start of the next one,
        we would sleep through its end, so a caller that waits is given whole periods only.
        """
        pieces, frames = [], 0
        whole_periods = self._has_periods and timeout_s > 0
        try:
            # Never before an empty read, since reading is what starts the device, after an overrun too.
            if self._drained:
                ready = dict(self._poll.poll(timeout_s * 1000))
                # Plugins keep their descriptor ready until this has been called.
                self._pcm.polldescriptors_revents([(fd, ready.get(fd, 0)) for fd in self._descriptors])
            deadline = time.monotonic() + _MAX_DRAIN_S
            while True:
                # Below zero is a failure, which reading reports.
                too_soon = whole_periods and self._started and 0 <= self._pcm.avail() < self.period_frames
                count, data = (0, b"") if too_soon else self._pcm.read()
                self._started, self._drained = count >= 0, count == 0
                if count == -errno.EPIPE:
                    raise OverrunError
                pieces.append(data)
                frames += count
                if count <= 0 or frames >= self._most_frames or time.monotonic() > deadline:
                    break
        except self._failure as error:
            raise DeviceError(f"{self.device}: {reason_of(error)}") from error
        return (
            formats.decode(b"".join(pieces), self.stream.format, self.stream.channels) if frames > 0 else None
        )

    def close(self) -> None:
        self._pcm.close()

    def abandon(self) -> None:
        """Leave the handle for the process's end to clean up, since closing it could hang."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._pcm))
