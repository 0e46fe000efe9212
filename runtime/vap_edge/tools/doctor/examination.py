"""Trying a config on a sample, and finding what is wrong. `--json` prints `Findings` as it is."""

from collections.abc import Iterator

import msgspec
import numpy as np

from vap_edge.config import Config, overridden
from vap_edge.config.text import as_toml
from vap_edge.errors import printable
from vap_edge.hearing.channels import ChannelMap
from vap_edge.messages import AGENT, EchoVerdict
from vap_edge.pipeline import Pipeline
from vap_edge.tools.doctor.channels import Channel, measure_channels
from vap_edge.tools.doctor.roles import guess_roles, is_echoed
from vap_edge.tools.doctor.sample import Sample
from vap_edge.tools.doctor.speed import likely_rate
from vap_edge.tools.doctor.trial import trial_problems
from vap_edge.tools.timing import timed_hops

_MAX_CLIPPED_PERCENT = 0.1
_MIN_LEVEL_DB = -45
_MIN_RANGE_DB = 15


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    sample_rate: int
    seconds: float
    channels: list[Channel]
    roles: dict[str, int]
    """The channel of the user, or of each of a group, and of the agent if it has one."""
    echo: EchoVerdict
    echo_delay_s: float | None
    barge_in: bool
    barge_in_reason: str
    model: str
    backend: str
    hop_ms: float
    step_p99_ms: float
    meets_deadline: bool
    problems: list[str]
    """Each with its remedy, in the order in which to fix them."""
    config: str
    """As TOML."""


def _proposed(sample: Sample, guess: ChannelMap) -> Config:
    """Channels that the user has chosen stay as they are."""
    config, audio = sample.config, sample.config.audio
    if config.group.has_microphones or audio.agent_device is not None:
        return config
    user, agent = audio.user_channel, audio.agent_channel
    if agent == "auto":
        agent = "none" if guess.agent is None else guess.user if guess.agent == user else guess.agent
    if user is None:
        user = guess.user if guess.user != agent else 0
    return overridden(config, {"audio.user_channel": user, "audio.agent_channel": agent})


def _microphone_problems(name: str, index: int, channel: Channel) -> Iterator[str]:
    where = f"channel {index} ({name})"
    if channel.dead:
        yield f"{where}: {channel.dead}"
    elif channel.clipped_percent > _MAX_CLIPPED_PERCENT:
        yield f"{where} clips: lower its gain in alsamixer, or turn the loudspeaker down"
    elif not channel.has_speech:
        yield f"{where} has no speech: speak while doctor records, or raise the gain in alsamixer"
    elif channel.level_db < _MIN_LEVEL_DB:
        yield f"{where} is too quiet, at {channel.level_db:.0f} dBFS: raise its gain in alsamixer"
    elif channel.range_db < _MIN_RANGE_DB:
        yield (
            f"{where} has speech only {channel.range_db:.0f} dB over its noise: "
            "bring the microphone nearer, or away from fans and motors"
        )


def _reference_problems(
    sample: Sample, channels: list[Channel], roles: dict[str, int], guess: ChannelMap
) -> Iterator[str]:
    if guess.agent == roles.get("user") and is_echoed(sample, guess):
        yield (
            f"channel {guess.agent} looks like the playback reference: make it audio.agent_channel, "
            f"and {guess.user} audio.user_channel"
        )
    elif AGENT in roles and not channels[roles[AGENT]].has_speech:
        yield (
            f"channel {roles[AGENT]} (agent) has no speech: have the agent speak while doctor records, "
            "or correct audio.agent_channel or audio.agent_device"
        )


def _rate_problems(sample: Sample, channels: list[Channel], roles: dict[str, int]) -> Iterator[str]:
    live = [index for index in roles.values() if not channels[index].dead]
    rates = (likely_rate(sample.audio[:, index], sample.sample_rate) for index in live)
    if rate := next(filter(None, rates), None):
        remedy = "set audio.sample_rate to the hardware's own" if sample.live else "correct the file's header"
        yield (
            f"the speech is too {'slow' if rate > sample.sample_rate else 'fast'} for a sample rate of "
            f"{sample.sample_rate} Hz, and sounds right at {rate} Hz: {remedy}"
        )


def _barge_in(config: Config, channels: list[Channel], agent: int | None) -> tuple[bool, str]:
    if config.audio.microphone_cancels_echo:
        return True, "the config says that the microphone cancels echo"
    if agent is None:
        return False, (
            "no channel has the agent's audio, so its echo can't be told from the user. Play its "
            "replies through Loudspeaker, or send agent_audio, or set audio.agent_channel or "
            "audio.agent_device; for a headset, set audio.microphone_cancels_echo (see docs/audio.md)"
        )
    if channels[agent].dead:
        return False, f"the agent's channel, {agent}, is silent"
    return True, f"the agent's audio is on channel {agent}"


def examine(sample: Sample) -> Findings:
    channels = measure_channels(sample)
    guess = guess_roles(sample, channels)
    config = _proposed(sample, guess)
    with Pipeline(sample_rate=sample.sample_rate, channels=len(channels), config=config) as pipeline:
        steps_s = [hop.step_s for hop in timed_hops(pipeline, sample.audio, paced=False)]
    roles, people = pipeline.roles.by_name, pipeline.roles.microphones
    step_s = float(np.percentile(steps_s, 99))
    problems = [
        *_rate_problems(sample, channels, roles),
        *_reference_problems(sample, channels, roles, guess),
        *(text for name, at in people.items() for text in _microphone_problems(name, at, channels[at])),
    ]
    ignored_s = pipeline.status().ignored_s["background"]
    if config.audio.floor_db is not None and ignored_s > channels[roles.get("user", 0)].speech_s / 2:
        problems.append(
            "most of the speech is under audio.floor_db, and so ignored: lower or remove that key"
        )
    if not problems and not config.group.has_microphones:
        with Pipeline(sample_rate=sample.sample_rate, channels=len(channels), config=config) as fresh:
            problems += trial_problems(sample, channels, fresh, pipeline.echo_delay_s)
    if step_s > pipeline.hop_s:
        problems.append(
            f"{pipeline.manifest.name} is too slow here: stop other programs, raise `threads`, "
            "or use a smaller model or a GPU"
        )
    barge_in, reason = _barge_in(config, channels, pipeline.roles.agent)
    return Findings(
        source=printable(sample.name),
        sample_rate=sample.sample_rate,
        seconds=round(len(sample.audio) / sample.sample_rate, 2),
        channels=channels,
        roles=roles,
        echo=pipeline.echo,
        echo_delay_s=pipeline.echo_delay_s,
        barge_in=barge_in,
        barge_in_reason=reason,
        model=pipeline.manifest.name,
        backend=pipeline.backend,
        hop_ms=1000 * pipeline.hop_s,
        step_p99_ms=round(1000 * step_s, 2),
        meets_deadline=step_s <= pipeline.hop_s,
        problems=problems,
        config=as_toml(config),
    )
