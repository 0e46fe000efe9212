"""Measuring a site's background talk, in a sample with nobody at the microphone."""

import math

import msgspec

from vap_edge.audio.samples import decibels
from vap_edge.config import overridden
from vap_edge.config.text import as_toml
from vap_edge.errors import InputError, printable
from vap_edge.hearing.heard import Heard
from vap_edge.hearing.visitor import Visitor
from vap_edge.messages import Frame
from vap_edge.pipeline import Pipeline
from vap_edge.tools.doctor.channels import MIN_SPEECH_S
from vap_edge.tools.doctor.sample import Sample

_HEADROOM_DB = 2
# With the gain set as `doctor` asks, a floor over this would shut out ordinary visitors.
_HIGHEST_FLOOR_DB = -28


class Floor(msgspec.Struct, frozen=True, kw_only=True):
    """`--json` prints it as it is."""

    source: str
    seconds: float
    talk_s: float
    talk_db: float | None
    """The talk at its loudest, or None if there was too little."""
    problems: list[str]
    config: str
    """As TOML."""

    def __str__(self) -> str:
        heard = "no talk, so no floor is needed"
        if self.talk_db is not None:
            heard = f"{self.talk_s:g} s of talk, at up to {self.talk_db:.0f} dBFS"
        ending = f"Fix next   {self.problems[0]}" if self.problems else f"# The config:\n{self.config}"
        return f"{self.source}: {self.seconds:g} s, with {heard}\n\n{ending}".rstrip()


def measure_floor(sample: Sample) -> Floor:
    config = sample.config
    if config.group.has_microphones:
        raise InputError("a group's microphones have no floor: leave out --floor")
    if sample.live and config.audio.agent_channel == "auto" and config.audio.agent_device is None:
        config = overridden(config, {"audio.agent_channel": "none"})  # as the service takes a device
    with Pipeline(sample_rate=sample.sample_rate, channels=sample.audio.shape[1], config=config) as pipeline:
        frames = [message for message in pipeline.push(sample.audio) if isinstance(message, Frame)]
    microphone = sample.audio[:, pipeline.roles.microphones["user"]]
    hop, visitor = round(pipeline.hop_s * sample.sample_rate), Visitor(pipeline.hop_s, None)
    loudest = talk_s = 0.0
    for frame in frames:
        block, voiced = microphone[: round(frame.t * sample.sample_rate)][-hop:], frame.vad[0] > 0.5
        visitor.step(Heard(frame.t, (block - block.mean())[None], (False,)), voiced)
        loudest, talk_s = max(loudest, visitor.loudness), talk_s + voiced * pipeline.hop_s
    talk_db = decibels(loudest) if talk_s >= MIN_SPEECH_S else None
    floor_db = None if talk_db is None else float(math.ceil(talk_db) + _HEADROOM_DB)
    problems = []
    if floor_db is not None and floor_db > _HIGHEST_FLOOR_DB:
        problems.append("that is as loud as a visitor: measure again with nobody near, or lower the gain")
    audio = msgspec.structs.replace(config.audio, floor_db=floor_db)
    return Floor(
        source=printable(sample.name),
        seconds=round(len(sample.audio) / sample.sample_rate, 2),
        talk_s=round(talk_s, 1),
        talk_db=talk_db,
        problems=problems,
        config=as_toml(msgspec.structs.replace(config, audio=audio)),
    )
