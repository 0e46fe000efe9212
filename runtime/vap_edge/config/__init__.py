"""The TOML config. docs/configuration.md describes each key."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import tomli

from vap_edge.audio.formats import FormatName
from vap_edge.audio.samples import MAX_CHANNELS, MAX_RATE, MIN_RATE
from vap_edge.config.decisions import SET_BY_PATIENCE, DecisionSettings
from vap_edge.config.validation import convert
from vap_edge.errors import InputError
from vap_edge.messages import AGENT
from vap_edge.model.backends import MAX_THREADS, BackendName
from vap_edge.requests import MAX_GROUP, Name

MAX_CONFIG_BYTES = 1 << 20
_PATH_KEYS = ("model", "text_model", "socket.path", "group.table")

Channel = Annotated[int, msgspec.Meta(ge=0, lt=MAX_CHANNELS)]
Text = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")]


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class AudioConfig(_Table, frozen=True, kw_only=True):
    device: Text = "default"
    sample_rate: Annotated[int, msgspec.Meta(ge=MIN_RATE, le=MAX_RATE)] = 48_000
    format: FormatName = "S16_LE"
    channels: Annotated[int, msgspec.Meta(ge=1, le=MAX_CHANNELS)] | None = None
    user_channel: Channel | None = None
    agent_channel: Channel | Literal["auto", "none"] = "auto"
    agent_device: Text | None = None
    microphone_cancels_echo: bool = False
    cancel_echo: bool = True
    floor_db: Annotated[float, msgspec.Meta(ge=-120, le=0)] | None = None
    dead_after_s: Annotated[float, msgspec.Meta(ge=1, le=86_400)] = 60.0
    history_s: Annotated[float, msgspec.Meta(ge=0, le=3_600)] = 60.0

    def __post_init__(self) -> None:
        if (self.user_channel or 0) == self.agent_channel and self.agent_device is None:
            raise InputError("the user and the agent are on the same channel; set user_channel to another")
        if self.agent_device is not None and self.agent_channel == "none":
            raise InputError('agent_device is set and agent_channel is "none"; remove one of them')


class GroupConfig(_Table, frozen=True, kw_only=True):
    source: Literal["auto", "microphones", "activity"] = "auto"
    microphones: Annotated[dict[Name, Channel], msgspec.Meta(max_length=MAX_GROUP)] = {}
    table: Text | None = None
    stale_after_s: Annotated[float, msgspec.Meta(ge=0.5, le=86_400)] = 10.0
    leave_after_s: Annotated[float, msgspec.Meta(ge=1, le=86_400)] = 120.0

    def __post_init__(self) -> None:
        if self.microphones and self.source == "activity":
            raise InputError('microphones are given and the source is "activity"; remove one of them')
        if AGENT in self.microphones:
            raise InputError(f"'{AGENT}' is no microphone; give its channel as audio.agent_channel")
        if len(set(self.microphones.values())) < len(self.microphones):
            raise InputError("two microphones are on the same channel; give each its own")

    @property
    def has_microphones(self) -> bool:
        return self.source == "microphones" or bool(self.microphones)


class SocketConfig(_Table, frozen=True, kw_only=True):
    path: Text | None = None
    share_audio: bool = False


class ServiceConfig(_Table, frozen=True, kw_only=True):
    realtime_priority: Annotated[int, msgspec.Meta(ge=1, le=99)] | None = None
    cpus: (
        Annotated[tuple[Annotated[int, msgspec.Meta(ge=0, lt=4096)], ...], msgspec.Meta(min_length=1)] | None
    ) = None


class MetricsConfig(_Table, frozen=True, kw_only=True):
    port: Annotated[int, msgspec.Meta(ge=1, le=65_535)] | None = None
    address: Text = "127.0.0.1"


class Config(_Table, frozen=True, kw_only=True):
    model: Text = "lite"
    text_model: Text | None = None
    backend: BackendName = "onnxruntime"
    threads: Annotated[int, msgspec.Meta(ge=1, le=MAX_THREADS)] = 1
    audio: AudioConfig = AudioConfig()
    group: GroupConfig = GroupConfig()
    socket: SocketConfig = SocketConfig()
    service: ServiceConfig = ServiceConfig()
    metrics: MetricsConfig = MetricsConfig()
    decisions: dict[str, Any] = {}
    """Only the settings that the user gave, since the rest depend on the model."""


ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str] | None
"""A config, a dict shaped like the TOML file, the path of such a file, or None for the defaults."""


def _for_microphones(config: Config, source: str) -> Config:
    """Have a device or a file give all of a group's channels, as they are."""
    audio, channels = config.audio, config.group.microphones.values()
    if audio.agent_device is not None:
        raise InputError(
            f"{source}: a group's microphones can't go with audio.agent_device: "
            "capture the agent on audio.agent_channel, or send agent_audio"
        )
    if audio.agent_channel in channels:
        raise InputError(f"{source}: audio.agent_channel is also in group.microphones: give it another")
    agent = audio.agent_channel if isinstance(audio.agent_channel, int) else None
    audio = msgspec.structs.replace(
        audio,
        user_channel=min(channels, default=audio.user_channel),
        agent_channel="none" if agent is None else agent,
        channels=audio.channels or (1 + max(*channels, agent or 0) if channels else None),
    )
    return msgspec.structs.replace(config, audio=audio)


def _checked(table: Mapping[str, Any], source: str) -> Config:
    config = convert(table, Config, source)
    DecisionSettings().overridden(config.decisions, f"{source}, [decisions]")
    return _for_microphones(config, source) if config.group.has_microphones else config


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is over {MAX_CONFIG_BYTES} bytes: give a TOML config")
        return tomli.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the config {path} ({error.strerror}): check the path") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it again as UTF-8") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def _written_keys(source: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    """A config's table, unchecked and with no defaults. Paths in a file are taken from its folder."""
    if isinstance(source, Mapping):
        return dict(source)
    path = Path(source)
    table = _read(path)
    for key in _PATH_KEYS:
        section, _, name = key.rpartition(".")
        holder = table.get(section) if section else table
        value = holder.get(name) if isinstance(holder, dict) else None
        if holder and value and isinstance(value, str) and (key != "model" or os.sep in value):
            holder[name] = str(path.absolute().parent / os.path.expanduser(value))  # noqa: PTH111
    return table


def load_config(source: ConfigLike = None, under: Mapping[str, Any] | None = None) -> Config:
    """Read and check a config. Keys that it does not have come from `under`, or else are the defaults."""
    if isinstance(source, Config):
        source = msgspec.to_builtins(source)
    table = dict(under or {})
    for key, value in _written_keys({} if source is None else source).items():
        below = table.get(key)
        if key == "decisions" and isinstance(value, dict) and "patience" in value and below:
            below = {name: each for name, each in below.items() if name not in SET_BY_PATIENCE}
        table[key] = below | value if isinstance(below, dict) and isinstance(value, dict) else value
    return _checked(table, os.fspath(source) if isinstance(source, str | os.PathLike) else "the config")


def overridden(config: Config, options: Mapping[str, object]) -> Config:
    """`config` with the options that are not None put in its place. Keys are dotted: "audio.device"."""
    table = msgspec.to_builtins(config)
    for key, value in options.items():
        if value is not None:
            section, _, name = key.rpartition(".")
            (table[section] if section else table)[name] = value
    return _checked(table, "the options")
