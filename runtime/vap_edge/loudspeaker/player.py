"""The thread that hands the device, and the service, a little audio at a time."""

import logging
import math
import threading
import time
from collections.abc import Callable

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.errors import VapEdgeError
from vap_edge.loudspeaker.output import BUFFER_S, Output
from vap_edge.loudspeaker.playlist import Playlist
from vap_edge.loudspeaker.reply import Track

LEAD_S = 0.1
"""Audio that has been handed over can no longer be made quieter, so little is."""
_STEP_S = 0.02
# With nothing to play, silence is added at the last moment. A card that ran dry would repeat old audio, and
# a reply that went on would have to be lined up with its echo again.
_SILENCE_LEAD_S, _SILENCE_S = 0.06, 1.0

log = logging.getLogger(__name__)


class Player:
    """It is paced by the clock, since some devices take audio at any speed. `changed` guards `playlist`."""

    def __init__(
        self,
        device: str,
        playlist: Playlist,
        changed: threading.Condition,
        share: Callable[[bytes, int], None],
    ) -> None:
        self._device, self._playlist, self._changed, self._share = device, playlist, changed, share
        self._output: Output | None = None
        # When the device will have played all that it has been given, and all but the added silence.
        self._runs_dry = self._sound_ends = -math.inf
        self._ending: list[tuple[float, Track]] = []
        self.finishing = False
        """Return once there is nothing more to play."""

    def open(self) -> None:
        self._output = Output(self._device)

    def run(self) -> None:
        try:
            while work := self._wait_for_work():
                try:
                    self._play(*work)
                except VapEdgeError as error:
                    log.error("%s", error)
                    self._fail(error)
        except Exception as error:
            self._fail(error)
            raise
        finally:
            self._close()

    def _wait_for_work(self) -> tuple[Track | None, int] | None:
        """The reply to play next, or None for silence, and the sample rate."""
        with self._changed:
            while True:
                now = time.monotonic()
                self._end_replies(now)
                tracks, output = self._playlist.tracks, self._output
                may_close = now >= self._sound_ends + BUFFER_S
                if self.finishing and may_close and not tracks:
                    return None
                work: tuple[Track | None, int]
                ready = tracks[0] if tracks and tracks[0].waiting else None
                if ready and (may_close or (output and output.source_rate == ready.sample_rate)):
                    work, lead_s = (ready, ready.sample_rate), LEAD_S
                elif output and now < self._sound_ends + _SILENCE_S:
                    work, lead_s = (None, output.source_rate), _SILENCE_LEAD_S
                else:
                    self._changed.wait()
                    continue
                if (early_s := self._runs_dry - lead_s + _STEP_S - now) <= 0:
                    return work
                self._changed.wait(early_s)

    def _end_replies(self, now: float) -> None:
        for track in self._playlist.remove_those_over():
            self._ending.append((self._sound_ends if track.taken else now, track))
        for when, track in self._ending:
            if when <= now:
                track.end()
        self._ending = [(when, track) for when, track in self._ending if when > now]

    def _play(self, track: Track | None, sample_rate: int) -> None:
        """As much as is due, so that a thread which has been kept waiting catches up in one go."""
        if not self._output or self._output.source_rate != sample_rate:
            self._close()
            self._output = Output(self._device, sample_rate)
        with self._changed:
            ahead_s = max(self._runs_dry - time.monotonic(), 0.0)
            count = round(((LEAD_S if track else _SILENCE_LEAD_S) - ahead_s) * sample_rate)
            samples: Samples = track.take(count, self._playlist.volume) if track else np.zeros(count, "f4")
        if not len(samples):
            return
        self._share(self._output.play(samples), self._output.sample_rate)
        self._runs_dry = max(self._runs_dry, time.monotonic()) + len(samples) / sample_rate
        if track:
            self._sound_ends = self._runs_dry

    def _fail(self, error: Exception) -> None:
        """The next reply opens the device again."""
        self._close()
        with self._changed:
            self._sound_ends = -math.inf
            self._playlist.stop()
            for track in [*(track for _, track in self._ending), *self._playlist.tracks]:
                track.end(error)
            self._ending, self._playlist.tracks = [], []

    def _close(self) -> None:
        if self._output:
            self._output.close()
        self._output, self._runs_dry = None, -math.inf
