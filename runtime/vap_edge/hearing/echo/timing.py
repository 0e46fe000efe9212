"""A player starts each reply a little earlier or later."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.room import FRAME_S
from vap_edge.hearing.echo.search import AGENT_POWER

MAX_SHIFT_S = 0.2
# A reply follows a long pause, or a third as much of the silence that only an idle player has.
_PAUSE_FRAMES = round(0.9 / FRAME_S)
_IDLE_POWER, _IDLE_WEIGHT = 10 ** (-75 / 10), 3
_MOST_UNSURE_FRAMES = round(1.0 / FRAME_S)
_WINDOW_S = 0.44
_FRAMES_APART, _FRAMES_APART_WHILE_UNSURE = 12, 4
_MATCH, _WHITENING = 0.5, 0.6
# A frame is surely on time, and counts double, if the prediction has left only this share of it.
_LEFT_ON_TIME, _SURE_FRAMES = 0.1, 8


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
        """Take the frame of the reference that would be heard now, were the player at its earliest."""
        self._unsure_frames = max(self._unsure_frames - 1, 0)
        power = float(earliest.dot(earliest)) / len(earliest)
        if power < AGENT_POWER:
            self._silent_frames += _IDLE_WEIGHT if power < _IDLE_POWER else 1
            return False
        begins, self._silent_frames = self._silent_frames >= _PAUSE_FRAMES, 0
        if begins:
            self._unsure_frames, self._on_time_frames = _MOST_UNSURE_FRAMES, 0
            self._heard_and_predicted.clear()
        return begins

    def shift(self, heard: Samples, predicted: Samples, surprised: bool, arrived: bool) -> int:
        """How many samples to move the prediction. It has `arrived` once it holds the new reply."""
        self._pair[0], self._pair[1] = heard, predicted
        self._heard_and_predicted.add(self._pair)
        self._unchecked_frames += 1
        if self.unsure:
            if not arrived:
                return 0
            left = heard - predicted
            if left.dot(left) < _LEFT_ON_TIME * heard.dot(heard):
                self._on_time(2)
                return 0
            if self._unchecked_frames < _FRAMES_APART_WHILE_UNSURE:
                return 0
        elif not surprised or self._unchecked_frames < _FRAMES_APART:
            return 0
        self._unchecked_frames = 0
        shift = self._best_match()
        if shift:
            self._heard_and_predicted.clear()
            self._on_time_frames = 0
        elif shift == 0:
            self._on_time(_FRAMES_APART_WHILE_UNSURE)
        return shift or 0

    def _on_time(self, frames: int) -> None:
        self._on_time_frames += frames
        if self._on_time_frames >= _SURE_FRAMES:
            self._unsure_frames = 0

    def _best_match(self) -> int | None:
        most = self._most
        pair = np.diff(self._heard_and_predicted.last(self._window + 1))
        heard, predicted = np.fft.rfft(pair, self._window + most)
        cross = heard * predicted.conj()
        # With the partials evened out, a shift of one pitch period no longer matches nearly as well.
        cross *= 1 / (np.abs(cross) ** _WHITENING + 1e-12)
        correlation = np.roll(np.fft.irfft(cross), most)[: 2 * most]
        shift = int(correlation.argmax()) - most
        early, late = max(-shift, 0), max(shift, 0)
        first, second = pair[0, late : self._window - early], pair[1, early : self._window - late]
        if first.dot(second) <= _MATCH * np.sqrt(first.dot(first) * second.dot(second)):
            return None
        return shift if correlation[most + shift] > 1.2 * correlation[most] else 0
