"""Runs a case through a model, and keeps what it said."""

import bisect
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vap_edge.config import Config
from vap_edge.config.decisions import DecisionSettings, settings_for
from vap_edge.errors import InputError
from vap_edge.labels.audio import SAMPLE_RATE, Audio, blocks
from vap_edge.labels.conversation import Conversation
from vap_edge.messages import Frame, TimedMessage
from vap_edge.model.model import Model
from vap_edge.model.objective import CERTAIN_LOGIT, LABEL_RATE_HZ
from vap_edge.model.projector import READERS, Projection
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Transcript
from vap_edge.turns.decider import Decider
from vap_edge.turns.evidence import Evidence
from vap_edge.words.model import text_model_for
from vap_edge.words.reviser import Reviser
from vap_edge_bench.accuracy.transcripts import Script, Transcripts, agent_flags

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
    with_words: bool = False
    """Whether transcripts revised `shift`."""

    @classmethod
    def of(cls, hop_s: float, hops: Iterable[Projection | Frame], events: list[TimedMessage]) -> "Trace":
        """Only the numbers of `hops` are kept. `events` may be filled while they are being read."""
        vad, shift, p_next, p_backchannel = (array("d") for _ in range(4))
        background = array("l")
        for index, hop in enumerate(hops):
            vad.append(hop.vad[0])
            shift.append(np.nan if hop.shift is None else hop.shift)
            p_next.extend(hop.p_next or ())
            p_backchannel.extend(hop.p_backchannel or ())
            if isinstance(hop, Frame) and hop.background:
                background.append(index)
        pairs = (np.asarray(values).reshape(-1, 2) if values else None for values in (p_next, p_backchannel))
        return cls(hop_s, np.asarray(vad), np.asarray(shift), next(pairs), next(pairs), events, background)

    def hop_at(self, t_s: float) -> int:
        """The hop whose end is nearest."""
        return min(max(round(t_s / self.hop_s) - 1, 0), len(self.vad) - 1)

    def first(self, kind: str, after_s: float, until_s: float) -> float | None:
        """How long after `after_s` an event of that type came, if one did in time."""
        events = self.events or []
        start, end = (bisect.bisect(events, t_s, key=lambda event: event.t) for t_s in (after_s, until_s))
        return next((event.t - after_s for event in events[start:end] if event.type == kind), None)


class Tracer:
    def __init__(self, config: Config, transcripts: Transcripts | None = None) -> None:
        self._config, self._transcripts = config, transcripts
        self._model = Model(config.model, backend=config.backend, threads=config.threads)
        self._pipelines: dict[int, Pipeline] = {}
        self.name = f"{self._model.manifest.name} ({self._model.manifest.precision})"
        self.settings: DecisionSettings = settings_for(self._model.manifest.thresholds, config.decisions)

    def __call__(self, case: Conversation) -> Trace:
        words = self._transcripts(case) if self._transcripts else []
        if case.audio is None:
            assert case.activity is not None
            trace = self._from_labels(case.activity, words)
        else:
            trace = self._from_audio(case.audio, sorted(agent_flags(case) + words, key=lambda step: step[0]))
        return replace(trace, with_words=bool(words))

    def _from_audio(self, audio: Audio, script: Script) -> Trace:
        channels = audio.shape[1]
        if channels not in self._pipelines:
            self._pipelines[channels] = Pipeline(self._model, SAMPLE_RATE, channels, config=self._config)
        pipeline = self._pipelines[channels]
        pipeline.reset()
        events: list[TimedMessage] = []

        def frames(messages: Iterable[TimedMessage]) -> Iterator[Frame]:
            for message in messages:
                if isinstance(message, Frame):
                    yield message
                else:
                    events.append(message)

        return Trace.of(pipeline.hop_s, frames(play(pipeline, audio, script)), events)

    def _from_labels(self, activity: NDArray[np.bool_], script: Script) -> Trace:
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
        reviser = Reviser(text_model_for(self._config), self.settings, decider.turn)
        stride, unsent = round(manifest.hop_s * LABEL_RATE_HZ), deque(script)
        events: list[TimedMessage] = []

        def frames() -> Iterator[Frame]:
            for hop, active in enumerate(activity[stride - 1 :: stride], 1):
                t = round(hop * manifest.hop_s, 6)
                while unsent and unsent[0][0] < t:
                    sent_s, request = unsent.popleft()
                    assert isinstance(request, Transcript)
                    events.extend(decider.take(reviser.send(request, sent_s)))
                for voice in voices:
                    voice[:] = (2.0 * active[: len(voice)] - 1) * CERTAIN_LOGIT
                predictor.run()
                projection = READERS[manifest.head](outputs)
                frame = Frame(t=t, shift=projection.shift, **projection._asdict())
                # Labels have no sound, so an overlap is a backchannel until it is too long for one.
                evidence = Evidence(t, *projection.vad, projection.shift, user_backchannel=1.0)
                revised, *caused = decider.take(reviser.revised([frame, evidence]))
                assert isinstance(revised, Frame)
                events.extend(caused)
                yield revised

        return Trace.of(manifest.hop_s, frames(), events)


def play(pipeline: Pipeline, audio: Audio, script: Script) -> Iterator[TimedMessage]:
    unsent, position = deque((round(t * SAMPLE_RATE), request) for t, request in script), 0
    for block in blocks(audio):
        end = position + len(block)
        while unsent and unsent[0][0] < end:
            at, request = unsent.popleft()
            yield from pipeline.push(block[: at - position])
            yield from pipeline.send(request)
            block, position = block[at - position :], at
        yield from pipeline.push(block)
        position = end
