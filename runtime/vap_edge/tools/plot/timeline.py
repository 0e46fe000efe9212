"""What a replay leaves to be drawn, kept small enough for hours of audio."""

import math
from array import array
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from vap_edge.audio.samples import Samples
from vap_edge.config.decisions import settings_for
from vap_edge.labels.audio import SAMPLE_RATE
from vap_edge.messages import AGENT, Frame, Group, TimedMessage
from vap_edge.pipeline import Pipeline
from vap_edge.requests import Transcript
from vap_edge.tape.replay import Step

_PEAKS_A_SECOND = 100
_FRAME_SERIES = ("p_now", "p_future", "p_active_now", "p_active_future")
_DRAWN_CHARACTERS = 40


class Series:
    def __init__(self) -> None:
        self._times, self._values = array("d"), array("f")

    def __len__(self) -> int:
        return len(self._times)

    def add(self, t: float, value: float) -> None:
        self._times.append(t)
        self._values.append(value)

    def extend(self, times: NDArray[np.float64], values: Samples) -> None:
        self._times.frombytes(times.tobytes())
        self._values.frombytes(values.tobytes())

    def binned(
        self, edges: NDArray[np.float64], peak: bool = False
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The mean time, and the mean or the peak, between each two edges that have a value between them."""
        end = np.searchsorted(self._times, edges[-1], "right")
        times, values = np.asarray(self._times)[:end], np.asarray(self._values, np.float64)[:end]
        starts = np.unique(np.searchsorted(times, edges[:-1]))
        starts = starts[starts < len(times)]
        if not len(starts):
            return times[:0], values[:0]
        counts = np.diff(starts, append=len(times))
        levels = np.maximum.reduceat(values, starts) if peak else np.add.reduceat(values, starts) / counts
        return np.add.reduceat(times, starts) / counts, levels


class Timeline:
    """Give it each step just as `pipeline` has taken it. Series are by speaker, but for `projections`."""

    def __init__(self, pipeline: Pipeline, start_s: float = 0.0, end_s: float = math.inf) -> None:
        self._pipeline = pipeline
        self.start_s, self._limit_s = start_s, end_s
        self._channels = pipeline.roles.by_name
        self.peaks = {name: Series() for name in (*self._channels, AGENT)}
        self.activity: dict[str, Series] = defaultdict(Series)
        self.projections: dict[str, Series] = defaultdict(Series)
        self.events: list[TimedMessage] = []
        self.cleaned = Series()
        """The peaks of one user's microphone, after echo cancellation."""
        self.shift = Series()
        self.take_threshold = settings_for(
            pipeline.manifest.thresholds, pipeline.config.decisions
        ).take_threshold
        self.words: list[tuple[float, str]] = []
        """When each turn's last transcript came, and its end."""
        self._revisable = False

    @property
    def end_s(self) -> float:
        return min(self._pipeline.t, self._limit_s)

    def add(self, step: Step) -> None:
        if len(step.samples) and self._pipeline.t >= self.start_s:
            self._add_peaks(step.samples)
        if isinstance(step.request, Transcript) and self.start_s <= self._pipeline.t <= self._limit_s:
            self._add_words(step.request.text.strip())
        for message in step.messages:
            if message.type in ("utterance", "duck", "yield_turn", "resume"):
                self._revisable = False
            if not self.start_s <= message.t <= self._limit_s:
                continue
            if isinstance(message, Frame):
                self._add_frame(message)
            elif isinstance(message, Group):
                for name in message.p_speaking:
                    self.activity[name].add(message.t, name in message.speaking)
                self.projections["p_floor_taken"].add(message.t, message.p_floor_taken)
                self.projections["p_collision"].add(message.t, message.p_collision)
            else:
                self.events.append(message)

    def _add_words(self, text: str) -> None:
        if self._revisable:
            self.words.pop()
        ending = text if len(text) <= _DRAWN_CHARACTERS else f"...{text[3 - _DRAWN_CHARACTERS :]}"
        self.words.append((self._pipeline.t, ending))
        self._revisable = True

    def _add_cleaned(self, length_s: float) -> None:
        pipeline = self._pipeline
        start_s = pipeline.t - min(length_s, pipeline.config.audio.history_s)
        audio = pipeline.user_audio(start_s, pipeline.t)
        if len(starts := np.arange(0, len(audio), SAMPLE_RATE // _PEAKS_A_SECOND)):
            self.cleaned.extend(start_s + starts / SAMPLE_RATE, np.maximum.reduceat(np.abs(audio), starts))

    def _add_peaks(self, samples: Samples) -> None:
        pipeline = self._pipeline
        starts = np.arange(0, len(samples), pipeline.sample_rate // _PEAKS_A_SECOND)
        times = pipeline.t - (len(samples) - starts) / pipeline.sample_rate
        for name, channel in self._channels.items():
            self.peaks[name].extend(times, np.maximum.reduceat(np.abs(samples[:, channel]), starts))
        if not pipeline.config.group.has_microphones:
            self._add_cleaned(len(samples) / pipeline.sample_rate)
        if AGENT not in self._channels:  # on a tape, a client may have streamed it
            self.peaks[AGENT].add(float(times.mean()), float(np.abs(pipeline.agent_block).max()))

    def _add_frame(self, frame: Frame) -> None:
        self.activity["user"].add(frame.t, frame.vad[0])
        self.activity[AGENT].add(frame.t, frame.vad[1])
        if frame.shift is not None:
            self.shift.add(frame.t, frame.shift)
        for name in _FRAME_SERIES if frame.p_now or frame.p_active_now is not None else ("p_backchannel",):
            if (value := getattr(frame, name)) is not None:
                self.projections[name].add(frame.t, value[1] if isinstance(value, tuple) else value)
