"""The listener for one user: a VAP model hears both sides, and gives a `frame` each hop."""

from vap_edge.config import Config
from vap_edge.config.decisions import DecisionSettings, settings_for
from vap_edge.hearing.heard import Heard
from vap_edge.hearing.mute import Mute
from vap_edge.hearing.visitor import Visitor
from vap_edge.listeners.listener import Listener
from vap_edge.messages import Frame
from vap_edge.model.model import Model
from vap_edge.model.projector import Projector
from vap_edge.turns.evidence import Evidence, Finding, Retraction


def _open_projector(model: Model, settings: DecisionSettings) -> Projector:
    """One that rests, if the model runs on the CPU and has a voice encoder whose memory is finite."""
    encoder = model.manifest.voice_encoder
    if encoder is None or encoder.settle_blocks is None or encoder.pair:
        return Projector(model)
    from vap_edge.model.rest import RestingProjector  # TensorRT must not need ONNX Runtime

    return RestingProjector(model, settings.vad_off_threshold, settings.timeout_s, settings.coast_s)


class VapListener(Listener):
    """A frame's `vad`, `shift` and `background` are the very values of its evidence."""

    mode = "dyad"

    def __init__(self, config: Config, model: Model, mute: Mute, visitor: Visitor) -> None:
        self.settings = settings_for(model.manifest.thresholds, config.decisions)
        self.hop_s = model.manifest.hop_s
        self._hears_agent = model.manifest.head != "mono"
        self._projector = _open_projector(model, self.settings)
        self._mute, self._visitor = mute, visitor
        self._voiced = False

    def step(self, heard: Heard) -> list[Finding]:
        findings: list[Finding] = []
        t, flag = heard.t, heard.agent_flag
        if heard.missed_echo_s:
            self._mute.echo_removed()
            findings.append(Retraction(t, heard.missed_echo_s))
        projection = self._projector.step(heard.audio, flag)
        if projection is None:
            self._visitor.step(heard, self._voiced)
            return findings
        (user, agent), p_now, p_future, p_next, p_backchannel, p_active_now, p_active_future = projection
        if heard.ignored[0]:
            user = 0.0
        self._voiced = user >= self.settings.vad_off_threshold
        if muted := self._mute.step(heard, self._voiced, self.hop_s):
            user, self._voiced = 0.0, False
        distance = self._visitor.step(heard, self._voiced)
        background, faint = distance == "background", distance == "faint"
        if heard.agent_audible and not self._hears_agent:
            agent = 1.0
        shift = projection.shift
        frame = Frame(
            t=t,
            vad=(user, agent),
            shift=shift,
            background=background,
            p_now=p_now,
            p_future=p_future,
            p_next=p_next,
            p_backchannel=p_backchannel,
            p_active_now=p_active_now,
            p_active_future=p_active_future,
        )
        by_user, by_agent = p_backchannel or (0.0, None)
        self.frames += 1
        evidence = Evidence(
            t, user, agent, shift, by_user, by_agent, flag, muted, heard.maybe_echo, background, faint
        )
        return [*findings, frame, evidence]

    def reset(self, t: float) -> None:
        self._projector.reset()
        self._mute.reset()
        self._voiced = False

    def close(self) -> None:
        self._projector.close()
