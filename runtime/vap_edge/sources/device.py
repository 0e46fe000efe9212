"""A capture device that comes back by itself after it fails."""

import math
import time
from fractions import Fraction

import numpy as np

from vap_edge.audio.resample import converter
from vap_edge.audio.samples import Samples
from vap_edge.sources.alsa import Capture, DeviceError, OverrunError, Stream
from vap_edge.sources.probe import RETRY_S, Probe
from vap_edge.sources.ring import Problem

STALL_S = 0.7
GIVE_UP_S = 3.0
"""How long a stalled device is given to come back before it is reopened."""
# Each period wakes a thread with cold caches, which costs far more than the reading. A period that divides
# the model's block ends when the block does, so it can be long. Any other adds up to its length to the delay.
_ALIGNED_PERIOD_S, _UNALIGNED_PERIOD_S = Fraction(1, 20), Fraction(1, 50)


def open_capture(name: str, wanted: Stream, block_s: Fraction) -> Capture:
    """With a period that suits a model whose blocks last `block_s`."""

    def period_s(longest_s: Fraction) -> float:
        return float(block_s / math.ceil(block_s / longest_s))

    capture = Capture(name, wanted, period_s(_ALIGNED_PERIOD_S))
    if capture.stream.sample_rate != wanted.sample_rate:  # so the period was counted at the wrong rate
        capture.close()
        capture = Capture(name, capture.stream, period_s(_ALIGNED_PERIOD_S))
    if not capture.keeps_period:
        capture.close()
        capture = Capture(name, capture.stream, period_s(_UNALIGNED_PERIOD_S))
    return capture


class Device:
    """Gives audio as `stream` for ever, whatever happens to the hardware. No call takes long.

    A device that is busy at the start is a fault. One that is missing is an error, unless we may `wait`.
    """

    def __init__(
        self, name: str, wanted: Stream, needed_channels: int, block_s: Fraction, wait: bool
    ) -> None:
        self.name = name
        self.stream = wanted
        self.problem: Problem | None = None
        """Why there is no audio, until there is again."""
        self.broken = False
        """Set when audio has been lost. The reader clears it."""
        self._needed_channels = needed_channels
        self._block_s = block_s
        self._capture: Capture | None = None
        self._probe: Probe | None = None
        self._converter = None
        self._readable = False
        # Counted from the first empty read, so that a stall of our own is not blamed on the device.
        self._empty_since: float | None = None
        try:
            self._capture = open_capture(name, wanted, block_s)
        except DeviceError as error:
            if not (wait or error.busy):
                raise
            self._fail(error, RETRY_S)
        else:
            self.stream, self._readable = self._capture.stream, True

    def read(self, timeout_s: float) -> Samples | None:
        """What has been captured, as [n, channels], or None if nothing comes within about `timeout_s`."""
        if self._probe:
            self._probe.wait(0 if self._readable else timeout_s)
            if self._probe.answered:
                self._close_capture()
            if self._probe.finished:
                self._reopen()
        if not (self._capture and self._readable):
            return None
        try:
            samples = self._capture.read(timeout_s)
        except OverrunError:
            samples, self.broken = None, True
            time.sleep(timeout_s / 10)  # a dead sound server can report overruns without end
        except DeviceError as error:
            self._fail(error, 0.0 if self.problem is None else RETRY_S)
            return None
        if samples is None:
            self._notice_stall()
            return None
        self.problem = self._empty_since = None
        self._stop_probe()
        return samples if self._capture.stream == self.stream else self._conform(samples)

    def _notice_stall(self) -> None:
        now = time.monotonic()
        if self._empty_since is None:
            self._empty_since = now
        elif now - self._empty_since > STALL_S + GIVE_UP_S and self.problem:
            self._probe = self._probe or Probe(self.name, 0.0)
        elif now - self._empty_since > STALL_S and not self.problem:
            self.problem = Problem("device_stalled", f"{self.name}: no audio for {STALL_S} s")
            self.broken = True

    def _fail(self, error: DeviceError, retry_s: float) -> None:
        self.problem = self.problem or Problem("device_busy" if error.busy else "device_lost", str(error))
        self.broken, self._readable = True, False
        self._stop_probe()
        self._probe = Probe(self.name, retry_s)

    def _reopen(self) -> None:
        self._stop_probe()
        try:
            self._capture = open_capture(self.name, self.stream, self._block_s)
            rate, channels, _ = self._capture.stream
            if channels < self._needed_channels:
                raise DeviceError(f"{self.name} has only {channels} channel(s): change the config's channels")
        except DeviceError as error:
            self.problem = None  # this reason is the newer
            self._fail(error, RETRY_S)
            return
        self._readable, self._empty_since = True, None
        self._converter = None if rate == self.stream.sample_rate else converter(self.stream.channels)

    def _conform(self, samples: Samples) -> Samples:
        """A device that was absent at the start, or was swapped, may not give what the pipeline expects."""
        assert self._capture is not None
        channels = self.stream.channels
        samples = np.pad(samples[:, :channels], ((0, 0), (0, max(channels - samples.shape[1], 0))))
        if self._converter is None:
            return samples
        return self._converter.process(samples, self.stream.sample_rate / self._capture.stream.sample_rate)

    def _stop_probe(self) -> None:
        if self._probe:
            self._probe.close()
            self._probe = None

    def _close_capture(self) -> None:
        if self._capture:
            self._capture.close()
        self._capture, self._readable = None, False

    def close(self) -> None:
        self._stop_probe()
        if self._capture and self._empty_since and time.monotonic() - self._empty_since > STALL_S / 10:
            self._capture.abandon()
        else:
            self._close_capture()
