"""The listener for a group with one microphone each."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vap_edge.config import Config
from vap_edge.config.decisions import settings_for
from vap_edge.errors import InputError
from vap_edge.hearing.heard import Heard
from vap_edge.hearing.mute import Mute
from vap_edge.listeners.group import GroupListener, Voices
from vap_edge.messages import AGENT
from vap_edge.model.model import Model
from vap_edge.requests import Activity
from vap_edge.spedo.crosstalk import CrossTalk
from vap_edge.turns.evidence import Finding, Retraction
from vap_edge.turns.voice import is_voiced

if TYPE_CHECKING:
    from vap_edge.audio.samples import Samples
    from vap_edge.model.backends.onnx_runtime import ChannelEncoder


def _voice_detectors(model: Model, audio: "Samples") -> list["ChannelEncoder"]:
    """One for each row of `audio`, warmed up. The first of its features is the logit of a voice."""
    manifest = model.manifest
    if manifest.voice_encoder is None:
        raise InputError(f"the model '{manifest.name}' has no voice detector for a group: use lite")
    if model.backend != "onnxruntime":
        raise InputError(
            f"a group's microphones are heard on the CPU, not on {model.backend}: use onnxruntime"
        )
    from vap_edge.model.backends.onnx_runtime import ChannelEncoder, Sessions

    sessions = model.weights
    assert isinstance(sessions, Sessions)
    detectors = [ChannelEncoder(sessions, manifest.voice_encoder, row[None]) for row in audio]
    for detector in detectors:
        detector.run()
    return detectors


class MicrophonesListener(GroupListener):
    def __init__(self, config: Config, model: Model, names: Sequence[str], mute: Mute) -> None:
        super().__init__(config)
        manifest = model.manifest
        self._names, self._mute, self._block_s = tuple(names), mute, manifest.block_s
        self._voice_settings = settings_for(manifest.thresholds, config.decisions)
        self._audio = np.full((len(names), manifest.block_samples), 0.01, np.float32)
        self._detectors = _voice_detectors(model, self._audio)
        self._cross_talk = CrossTalk(len(names), manifest.block_samples, manifest.sample_rate)
        self._cross_talk.owners(self._audio, np.ones(len(names), bool))  # the first run is slow

    def reset(self, t: float) -> None:
        super().reset(t)
        self._roster.update((), self._names, t)
        self._voiced = [False] * len(self._names)
        self._cross_talk.reset()
        for detector in self._detectors:
            detector.reset()

    def send(self, activity: Activity, t: float) -> list[Finding]:
        present = None if activity.present is None else set(activity.present) - {AGENT}
        if activity.speaking or present is None or not present <= set(self._names):
            raise InputError(
                'the microphones say who is speaking: send an empty "speaking", '
                f'and in "present" those in use of {", ".join(self._names)}'
            )
        self._roster.update((), present, t)
        return []

    def step(self, heard: Heard) -> Iterator[Finding]:
        people = self._speakers(heard)
        muted = self._mute.step(heard, bool(people), self._block_s)
        voices = Voices(
            () if muted else people, heard.agent_flag, heard.agent_audible, muted, heard.maybe_echo
        )
        while frame := self._next_frame(heard.t, voices):
            yield from self._forecast(*frame)
        if heard.missed_echo_s:
            self._mute.echo_removed()
            if self._at_middle:  # the frame in progress has heard that echo too
                self._at_middle = self._at_middle._replace(people=(), muted=True)
            yield Retraction(heard.t, heard.missed_echo_s)

    def _speakers(self, heard: Heard) -> list[str]:
        self._audio[...] = heard.audio[:-1]
        for index, detector in enumerate(self._detectors):
            detector.run()
            vad = 0.5 + math.tanh(detector.features.item(0) / 2) / 2
            self._voiced[index] = is_voiced(vad, self._voiced[index], self._voice_settings)
        owners = self._cross_talk.owners(self._audio, np.array(self._voiced)).tolist()
        microphones = zip(self._names, owners, heard.ignored, strict=True)
        return [name for name, speaks, ignored in microphones if speaks and not ignored]

    def close(self) -> None:
        self._detectors = []
