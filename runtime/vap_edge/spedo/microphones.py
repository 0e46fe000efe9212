"""Who is speaking, from one microphone each."""

import math
from collections.abc import Sequence

import numpy as np

from vap_edge.config.decisions import DecisionSettings
from vap_edge.errors import InputError
from vap_edge.model.bundle import Bundle
from vap_edge.spedo.crosstalk import CrossTalk


def _logit(probability: float) -> float:
    probability = min(max(probability, 1e-9), 1 - 1e-9)
    return math.log(probability / (1 - probability))


class Microphones:
    """Fill `audio` ([microphones + 1, block_samples], the agent's row last), then call `speakers`."""

    def __init__(
        self, bundle: Bundle, backend: str, names: Sequence[str], settings: DecisionSettings
    ) -> None:
        from vap_edge.model.backends.onnx_graph import open_session
        from vap_edge.model.backends.onnx_runtime import ChannelEncoder

        manifest = bundle.manifest
        if not manifest.encoders or "voice" not in manifest.encoders[0].outputs:
            raise InputError(f"the model '{manifest.name}' has no voice detector for a group: use lite")
        if backend != "onnxruntime":
            raise InputError(f"a group's microphones are heard on the CPU, not on {backend}: use onnxruntime")
        graph = manifest.encoders[0]
        session, initial = open_session(bundle, graph), bundle.initial_state()
        self.names = tuple(names)
        self.audio = np.zeros((len(names) + 1, manifest.block_samples), np.float32)
        self._encoders = [ChannelEncoder(session, graph, row[None], initial) for row in self.audio[:-1]]
        self._cross_talk = CrossTalk(len(names), manifest.block_samples, manifest.sample_rate)
        self._on = _logit(settings.vad_on_threshold)
        self._off = min(_logit(settings.vad_off_threshold), self._on)
        self.reset()
        self.audio[:] = 0.01
        self.speakers()  # the first run is slow
        self.reset()

    def reset(self) -> None:
        self.audio[:] = 0
        self._voiced = np.zeros(len(self.names), bool)
        self._cross_talk.reset()
        for encoder in self._encoders:
            encoder.reset()

    def speakers(self) -> list[str]:
        for encoder in self._encoders:
            encoder.run()
        logits = np.array([encoder.features[0, 0, 0] for encoder in self._encoders])
        self._voiced = logits >= np.where(self._voiced, self._off, self._on)
        owners = self._cross_talk.owners(self.audio[:-1], self._voiced)
        return [name for name, speaks in zip(self.names, owners.tolist(), strict=True) if speaks]
