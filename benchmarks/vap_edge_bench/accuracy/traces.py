"""Runs a case through a model, and keeps what it said."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vap_edge.config import Config
from vap_edge.config.decisions import DecisionSettings, settings_for
from vap_edge.errors import InputError
from vap_edge.labels.annotations import runs
from vap_edge.labels.conversation import SAMPLE_RATE, Conversation
from vap_edge.messages import Frame, TimedMessage
from vap_edge.model.model import Model
from vap_edge.model.objective import CERTAIN_LOGIT, LABEL_RATE_HZ
from vap_edge.model.projector import READERS, Projection
from vap_edge.pipeline import Pipeline
from vap_edge.turns.decider import Decider
from vap_edge.turns.evidence import Evidence

Columns = NDArray[np.float64]


@dataclass(frozen=True)
class Trace:
    """Row i is the hop that ends at (i + 1) * hop_s. What the model can't give is NaN."""

    hop_s: float
    vad: Columns
    """[hops] of the user's."""
    shift: Columns
    """[hops] of the chance that the user is handing over."""
    p_next: Columns | None = None
    p_backchannel: Columns | None = None
    events: list[TimedMessage] | None = None
    """None for a peer, which makes no decisions."""
    background: Sequence[int] = ()
    """The hops whose `vad` counts as silence."""

    @classmethod
    def of(cls, hop_s: float, hops: Sequence[Projection | Frame], events: list[TimedMessage]) -> "Trace":
        def pairs(name: str) -> Columns | None:
            return np.array([getattr(hop, name) for hop in hops]) if hops and getattr(hops[0], name) else None

        vad, shift = np.array([(hop.vad[0], hop.shift) for hop in hops], float).reshape(-1, 2).T
        background = [index for index, hop in enumerate(hops) if isinstance(hop, Frame) and hop.background]
        return cls(hop_s, vad, shift, pairs("p_next"), pairs("p_backchannel"), events, background)

    def hop_at(self, t_s: float) -> int:
        """The hop whose end is nearest."""
        return min(max(round(t_s / self.hop_s) - 1, 0), len(self.vad) - 1)

    def first(self, kind: str, after_s: float, until_s: float) -> float | None:
        """How long after `after_s` an event of that type came, if one did in time."""
        events = self.events or []
        start, end = (bisect.bisect(events, t_s, key=lambda event: event.t) for t_s in (after_s, until_s))
        return next((event.t - after_s for event in events[start:end] if event.type == kind), None)


class Tracer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._model = Model(config.model, backend=config.backend, threads=config.threads)
        self._pipelines: dict[int, Pipeline] = {}
        self.name = f"{self._model.manifest.name} ({self._model.manifest.precision})"
        self.settings: DecisionSettings = settings_for(self._model.manifest.thresholds, config.decisions)

    def __call__(self, case: Conversation) -> Trace:
        if case.audio is None:
            assert case.activity is not None
            return self._from_labels(case.activity)
        channels = case.audio.shape[1]
        if channels not in self._pipelines:
            self._pipelines[channels] = Pipeline(self._model, SAMPLE_RATE, channels, config=self._config)
        pipeline = self._pipelines[channels]
        pipeline.reset()
        # An agent that is labelled but not recorded says when it speaks, as it would over the socket.
        flag_changes = (
            runs(case.activity[:, 1]).ravel()
            if case.activity is not None and channels == 1
            else np.zeros(0, int)
        )
        messages = []
        for index, piece in enumerate(np.split(case.audio, flag_changes * (SAMPLE_RATE // LABEL_RATE_HZ))):
            if index:
                messages += pipeline.send({"type": "agent", "speaking": index % 2 == 1})
            messages += pipeline.push(piece)
        hops = [message for message in messages if isinstance(message, Frame)]
        return Trace.of(
            pipeline.hop_s, hops, [message for message in messages if not isinstance(message, Frame)]
        )

    def _from_labels(self, activity: NDArray[np.bool_]) -> Trace:
        """The predictor and the decisions, with the labels in place of the encoders."""
        from vap_edge.model.backends.onnx_graph import StreamState, zeroed
        from vap_edge.model.backends.onnx_runtime import Sessions

        manifest = self._model.manifest
        graph, sessions = manifest.predictor, self._model.weights
        if "voice" not in graph.inputs or not isinstance(sessions, Sessions):
            raise InputError(
                f"{self.name} needs audio as well as labels: give both, or a CPU bundle of lite or mimi"
            )
        inputs, outputs = zeroed(graph.inputs), zeroed(graph.outputs)
        predictor = sessions.bind(graph, inputs, outputs, StreamState(graph, sessions.initial_state))
        voices = [inputs[name][:, 0, 0] for encoder in manifest.encoders for name in encoder.outputs]
        decider = Decider(self.settings, manifest.hop_s)
        stride = round(manifest.hop_s * LABEL_RATE_HZ)
        hops, events = [], list[TimedMessage]()
        for hop, logits in enumerate((2.0 * activity[stride - 1 :: stride] - 1) * CERTAIN_LOGIT, 1):
            for voice in voices:
                voice[:] = logits[: len(voice)]
            predictor.run()
            hops.append(projection := READERS[manifest.head](outputs))
            # Labels have no sound, so an overlap is a backchannel until it is too long for one.
            evidence = Evidence(hop * manifest.hop_s, *projection.vad, projection.shift, user_backchannel=1.0)
            events += decider.step(evidence)
        return Trace.of(manifest.hop_s, hops, events)
