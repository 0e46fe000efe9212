"""A player starts each reply a little earlier or later."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.room import FRAME_S
from vap_edge.hearing.echo.search import AGENT_POWER

MAX_SHIFT_S = 0.2
_PAUSE_FRAMES = round(0.4 / FRAME_S)
_MOST_UNSURE_FRAMES = round(1.0 / FRAME_S)
_WINDOW_S = 0.44
_FRAMES_APART, _FRAMES_APART_WHILE_UNSURE = 12, 4
_MATCH = 0.5
# The prediction is on time once it has removed all but this share of two frames.
_LEFT_ON_TIME = 0.1


class ReplyTiming:
    """Finds how much later the echo comes than its prediction."""

    def __init__(self, sample_rate: int, frame: int) -> None:
        self._window = round(_WINDOW_S * sample_rate)
        self._most = round(MAX_SHIFT_S * sample_rate)
        self._pair = np.zeros((2, frame), np.float32)
        self._heard_and_predicted = History(2, self._window + 1)
        self._silent_frames = self._unsure_frames = self._on_time_frames = self._unchecked_frames = 0

    @property
    def unsure(self) -> bool:
        """A reply has begun, and its echo has yet to be seen where it is predicted."""
        return self._unsure_frames > 0

    def begins_reply(self, earliest: Samples) -> bool:
        """Take the frame of the reference whose echo would be here now, if the player were at its earliest."""
        self._unsure_frames = max(self._unsure_frames - 1, 0)
        if earliest.dot(earliest) < AGENT_POWER * len(earliest):
            self._silent_frames += 1
            return False
        begins, self._silent_frames = self._silent_frames >= _PAUSE_FRAMES, 0
        if begins:
            self._unsure_frames, self._on_time_frames = _MOST_UNSURE_FRAMES, 0
            self._heard_and_predicted.clear()
        return begins

    def shift(self, heard: Samples, predicted: Samples, surprised: bool, arrived: bool) -> int:
        """By how many samples to move the prediction. It has `arrived` if it is about as loud as the reply."""
        self._pair[0], self._pair[1] = heard, predicted
        self._heard_and_predicted.add(self._pair)
        self._unchecked_frames += 1
        if self.unsure:
            if not arrived:
                return 0
            left = heard - predicted
            on_time = left.dot(left) < _LEFT_ON_TIME * heard.dot(heard)
            self._on_time_frames = self._on_time_frames + 1 if on_time else 0
            if self._on_time_frames > 1:
                self._unsure_frames = 0
            if on_time or self._unchecked_frames < _FRAMES_APART_WHILE_UNSURE:
                return 0
        elif not surprised or self._unchecked_frames < _FRAMES_APART:
            return 0
        self._unchecked_frames = 0
        shift = self._best_match()
        if shift:
            self._heard_and_predicted.clear()
        elif shift == 0:
            self._unsure_frames = 0
        return shift or 0

    def _best_match(self) -> int | None:
        most = self._most
        pair = np.diff(self._heard_and_predicted.last(self._window + 1))
        heard, predicted = np.fft.rfft(pair, self._window + most)
        correlation = np.roll(np.fft.irfft(heard * predicted.conj()), most)[: 2 * most]
        shift = int(correlation.argmax()) - most
        early, late = max(-shift, 0), max(shift, 0)
        shared = pair[0, late : self._window - early], pair[1, early : self._window - late]
        perfect = np.sqrt(shared[0].dot(shared[0]) * shared[1].dot(shared[1]))
        if correlation[most + shift] <= _MATCH * perfect:
            return None
        return shift if correlation[most + shift] > 1.2 * correlation[most] else 0
