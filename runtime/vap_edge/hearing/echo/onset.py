"""Giving back the start of a word, which the gate shut out before it could know better."""

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.history import History

_FRAMES, _FADING_FRAMES = 5, 2


class Onset:
    """To a model, a word without its start is a bang. So a person is passed on a little late, but whole."""

    def __init__(self, frame: int) -> None:
        self._frame = frame
        self._recent = History(1, (_FRAMES + 1) * frame)
        self._fade = np.linspace(0, 1, _FADING_FRAMES * frame, dtype=np.float32).reshape(-1, frame) ** 2
        self._late_frames: int | None = None  # how many have been passed on late

    def step(self, left: Samples, hears_person: bool, was_shut: bool) -> Samples:
        """Take each frame after cancellation, and return what to pass on in its place if the gate is open."""
        self._recent.add(left[None])
        if not hears_person:
            self._late_frames = None
        elif was_shut:
            self._late_frames = 0
        if self._late_frames is None:
            return left
        index, self._late_frames = self._late_frames, self._late_frames + 1
        late = self._recent.last(self._frame, _FRAMES * self._frame)[0]
        return late * self._fade[index] if index < _FADING_FRAMES else late.copy()
