"""What each channel holds."""

import msgspec
import numpy as np

from vap_edge.audio.samples import Samples, decibels
from vap_edge.config import Config
from vap_edge.messages import Frame
from vap_edge.pipeline import Pipeline
from vap_edge.service.microphone import MicrophoneWatch
from vap_edge.tools.doctor.sample import Sample

_FRAMES_A_SECOND = 50
# Just under full scale in 8 bits and in µ-law, too.
_CLIPPED = 0.98
_PRISTINE_DB = -85
MIN_SPEECH_S = 0.3


class Channel(msgspec.Struct, frozen=True, kw_only=True):
    """Levels are in dBFS."""

    level_db: float
    """Of its loud moments: the 98th percentile of 20 ms frames."""
    noise_db: float
    """Of its quiet ones: the 5th percentile."""
    peak_db: float
    clipped_percent: float
    speech_s: float
    dead: str | None
    """What is wrong and what to do, if it has only zeros, DC or hum."""

    @property
    def has_speech(self) -> bool:
        return self.speech_s >= MIN_SPEECH_S and not self.dead

    @property
    def pristine(self) -> bool:
        """Quieter between its sounds than a microphone is."""
        return self.noise_db < _PRISTINE_DB

    @property
    def range_db(self) -> float:
        return self.level_db - self.noise_db


def _measure(samples: Samples, listener: Pipeline) -> Channel:
    rate = listener.sample_rate
    frame = rate // _FRAMES_A_SECOND
    powers = samples[: len(samples) // frame * frame].reshape(-1, frame).var(axis=1)
    noise, level = np.percentile(powers, (5, 98)).tolist()
    sizes = np.abs(samples)
    watch = MicrophoneWatch(rate, 0, len(samples) // rate)
    watch.hear(samples[:, None])
    listener.reset()
    voiced = sum(message.vad[0] > 0.5 for message in listener.push(samples) if isinstance(message, Frame))
    return Channel(
        level_db=decibels(level),
        noise_db=decibels(noise),
        peak_db=decibels(float(sizes.max()) ** 2),
        clipped_percent=round(100 * float(np.mean(sizes >= _CLIPPED)), 2),
        speech_s=round(voiced * listener.hop_s, 1),
        dead=watch.problem.detail if watch.problem else None,
    )


def measure_channels(sample: Sample) -> list[Channel]:
    """Speech is found by the built-in model, which is quick whatever model the config names."""
    with Pipeline(sample_rate=sample.sample_rate, config=Config()) as listener:
        return [_measure(np.ascontiguousarray(channel), listener) for channel in sample.audio.T]
