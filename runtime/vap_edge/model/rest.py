"""Letting a model rest while nobody speaks and the room's noise is steady."""

import math

import numpy as np
from numpy.typing import NDArray

from vap_edge.model.backlog import Backlog
from vap_edge.model.model import Model
from vap_edge.model.projector import Projection, Projector
from vap_edge.model.steadiness import Steadiness

# By then sound alone has ended any turn, unless the timeout is longer still.
_MIN_SILENCE_S = 2.0
_STEADY_HOPS = 12


class RestingProjector(Projector):
    """At rest, each hop repeats the last projection, and its audio waits in a backlog.

    The first hop that differs wakes the model, which hears the backlog and then that hop. The backlog is as
    long as the voice encoder's memory, so `vad` is then exactly what it would have been with no rest.
    """

    def __init__(self, model: Model, memory_hops: int, voice_threshold: float, timeout_s: float) -> None:
        manifest = model.manifest
        self._voice_threshold = voice_threshold
        self._silence_hops = math.ceil(max(timeout_s, _MIN_SILENCE_S) / manifest.hop_s)
        self._context_hops = math.ceil(manifest.context_s / manifest.hop_s)
        self._steadiness = Steadiness(2, manifest.hop_samples)
        self._backlog = Backlog(memory_hops, (2, manifest.hop_samples))
        super().__init__(model)

    def reset(self) -> None:
        super().reset()
        self._steadiness.reset()
        self._backlog.clear()
        self._last: Projection | None = None
        # Of those that the model has heard: since the user's voice, and since either side's.
        self._user_silent_hops = self._silent_hops = self._silence_hops + self._context_hops

    def step(self, audio: NDArray[np.float32], agent_flag: bool = False) -> Projection | None:
        if agent_flag or self._silent_hops < self._silence_hops - _STEADY_HOPS:
            self._steadiness.reset()
        elif self._steadiness.hear(audio) > _STEADY_HOPS and self._last:
            # Nothing is skipped until the predictor has had the time to forget the last voice.
            if self._silent_hops < self._context_hops and self._backlog.full:
                self._catch_up()
            self._backlog.add(audio)
            return self._last
        self._last = None  # so that a model which fails does not go back to rest
        self._catch_up()
        nobody = self._user_silent_hops >= self._silence_hops
        self._last = projection = self.project(audio, agent_flag, nobody)
        assert projection
        user, agent = projection.vad
        self._user_silent_hops = 0 if user >= self._voice_threshold else self._user_silent_hops + 1
        self._silent_hops = 0 if max(user, agent) >= self._voice_threshold else self._silent_hops + 1
        return projection

    def _catch_up(self) -> None:
        while self._backlog:
            self.hear(self._backlog.take(), agent_flag=False, nobody=True)
            self._silent_hops += 1


def open_projector(model: Model, voice_threshold: float, timeout_s: float) -> Projector:
    """One that rests, if the model has a voice encoder whose memory is finite."""
    encoder = model.manifest.voice_encoder
    if encoder is None or encoder.settle_blocks is None:
        return Projector(model)
    return RestingProjector(model, encoder.settle_blocks, voice_threshold, timeout_s)
