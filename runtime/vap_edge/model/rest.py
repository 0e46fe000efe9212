"""Putting off a model's work while the sound goes on as it was. docs/benchmarks.md has the rules."""

import math

import numpy as np
from numpy.typing import NDArray

from vap_edge.model.backends.onnx_runtime import ChannelEncoder, OnnxRuntimeBackend
from vap_edge.model.backlog import Backlog
from vap_edge.model.model import Model
from vap_edge.model.projector import Projection, Projector
from vap_edge.model.refiner import Refiner
from vap_edge.model.side import Side

# By then sound alone has ended any turn, unless the timeout is longer still.
_LONG_SILENCE_S = 2.0
_STEADY_HOPS_TO_COAST, _STEADY_HOPS_TO_REST = 6, 12
_PAUSE_COASTS_LONGER = 2
# Nearer to a turn's end than this, `prepare` may be due at any hop.
_MID_TURN_SHIFT = 0.15
# The predictor is taught to read a pause's cue in its first hops, and a claim only over the agent.
_CUE_HOPS, _AGENT_PAUSE_HOPS = (2, 4, 6), 16


class RestingProjector(Projector):
    """Hops that are put off wait in a backlog. With cold caches, several cost little more than one.

    The first hop that differs has the model hear the backlog, and then that hop. The backlog is as long as
    the voice encoder's memory, so `vad` is then exactly what it would have been with nothing put off.
    """

    def __init__(self, model: Model, voice_threshold: float, timeout_s: float, coast_s: float) -> None:
        manifest = model.manifest
        assert manifest.voice_encoder
        assert manifest.voice_encoder.settle_blocks
        self._long_silence = math.ceil(max(timeout_s, _LONG_SILENCE_S) / manifest.hop_s)
        self._context = math.ceil(manifest.context_s / manifest.hop_s)
        self._coast = round(coast_s / manifest.hop_s)
        self._refined_silence = _CUE_HOPS[-1] if self._coast else self._long_silence
        self._user, self._agent = (
            Side(manifest.hop_samples, voice_threshold, self._long_silence + 1) for _ in range(2)
        )
        self._backlog = Backlog(manifest.voice_encoder.settle_blocks, (2, manifest.hop_samples))
        self._refiners: list[Refiner] = []
        super().__init__(model)
        assert isinstance(self._backend, OnnxRuntimeBackend)
        self._parts = self._backend
        self._voices = self._parts.encoders[:2]
        for encoder, (features,) in self._parts.encoders[2:]:
            assert isinstance(encoder, ChannelEncoder)
            self._refiners.append(Refiner(encoder, features, self._parts.inputs["voice"][:1]))

    def reset(self) -> None:
        super().reset()
        self._user.reset()
        self._agent.reset()
        self._backlog.clear()
        for refiner in self._refiners:
            refiner.reset()
        self._last: Projection | None = None
        self._unpredicted = 0  # how many of the backlog's newest hops the predictor has missed too
        self._predicted_silence = self._long_silence
        self._hops_to_forget = 0  # until the last voice, or change of noise, has left the predictor's memory

    def close(self) -> None:
        super().close()
        self._voices, self._refiners = [], []

    def step(self, audio: NDArray[np.float32], agent_flag: bool = False) -> Projection | None:
        user, agent, last = self._user, self._agent, None if agent_flag else self._last
        user.listen(audio[0])
        agent.listen(audio[1])
        if last and self._nobody_is_there():
            if self._hops_to_forget > 0 and self._backlog.full:  # so none may be skipped yet
                self._catch_up()
            return self._put_off(audio, last)
        if last and len(self._backlog) < self._coast and self._one_speaks_on(last):
            return self._put_off(audio, last)
        self._last = None  # so that a model which fails does not go back to rest
        if last and self._pause_goes_on():
            self._backlog.add(audio)
            self._last = self._predict(agent_flag)
        else:
            self._catch_up()
            self._encode(audio)
            for refiner in self._refiners:
                self._refine(refiner)
            self._last = self._predict(agent_flag)
            user.told(self._last.vad[0], audio[0])
            agent.told(self._last.vad[1], audio[1])
        self._predicted_silence = self._predicted_silence + 1 if user.silent_hops and agent.silent_hops else 0
        changed = self._steady_hops <= (1 if last else 0)  # a stream's first hop is no change
        self._hops_to_forget = self._context if changed else self._hops_to_forget - 1
        return self._last

    @property
    def _steady_hops(self) -> int:
        return min(self._user.steady_hops, self._agent.steady_hops)

    def _nobody_is_there(self) -> bool:
        return self._steady_hops > _STEADY_HOPS_TO_REST and self._predicted_silence >= self._long_silence

    def _one_speaks_on(self, last: Projection) -> bool:
        user, agent = self._user, self._agent
        if agent.in_mid_speech:
            return user.steady_hops > _STEADY_HOPS_TO_COAST
        alone = agent.steady_hops > _STEADY_HOPS_TO_COAST and agent.silent_hops >= _AGENT_PAUSE_HOPS
        return user.in_mid_speech and alone and last.shift is not None and last.shift < _MID_TURN_SHIFT

    def _pause_goes_on(self) -> bool:
        """The encoders can wait, since their features hardly change. The predictor counts the time."""
        steady = self._steady_hops > _STEADY_HOPS_TO_COAST
        return steady and not self._unpredicted and len(self._backlog) < _PAUSE_COASTS_LONGER * self._coast

    def _put_off(self, audio: NDArray[np.float32], last: Projection) -> Projection:
        self._backlog.add(audio)
        self._unpredicted += 1
        return last

    def _catch_up(self) -> None:
        backlog = self._backlog
        while backlog:
            self._encode(backlog.take())
            if len(backlog) < self._unpredicted:
                self._parts.predict()
                self._predicted_silence += 1
                self._hops_to_forget -= 1
        self._unpredicted = 0

    def _encode(self, audio: NDArray[np.float32]) -> None:
        self._parts.audio[...] = audio
        for encoder, (features,) in self._voices:
            encoder.run()
            features[...] = encoder.features
        silent_hops = self._user.silent_hops
        for refiner in self._refiners:
            refiner.add(audio[:1], resting=silent_hops > self._refined_silence)
            if not 0 < silent_hops <= self._long_silence:
                refiner.stand_in()

    def _refine(self, refiner: Refiner) -> None:
        silent_hops = self._user.silent_hops
        if silent_hops > self._refined_silence:
            return
        if not self._coast or silent_hops in _CUE_HOPS or self._agent.silent_hops < _AGENT_PAUSE_HOPS:
            refiner.refine()
        else:
            refiner.keep_up()

    def _predict(self, agent_flag: bool) -> Projection:
        self._agent_flag[0] = agent_flag
        self._parts.predict()
        return self._projection()
