"""What the pipeline and the service say. Each class is one `type` of the socket protocol."""

from dataclasses import dataclass, field
from typing import Literal

PROTOCOL = 1

AGENT = "agent"
"""The agent's id in a group."""

Pair = tuple[float, float]
Speaker = Literal["user", "agent"]
TurnState = Literal["idle", "user", "offered", "agent", "overlap"]
Mode = Literal["dyad", "group"]
EchoVerdict = Literal["unknown", "clean", "leak"]


@dataclass(frozen=True, kw_only=True)
class Timed:
    """A message about a moment in the audio."""

    type: str
    t: float
    """Stream time in seconds: the end of the audio that the message has seen."""
    seq: int | None = None
    """Live only: counts the service's frames and events together."""
    captured: float | None = None
    """Live only: `time.monotonic()` when that audio was captured."""


@dataclass(frozen=True, kw_only=True)
class Frame(Timed):
    """One hop's probabilities. Pairs are (user, agent); what the model can't give is None."""

    type: Literal["frame"] = "frame"
    vad: Pair
    shift: float | None = None
    """The chance that the user has handed over the floor: the number that the thresholds are held to."""
    background: bool = False
    """The user's `vad` is talk much fainter than the visitor's, which counts as silence."""
    p_now: Pair | None = None
    p_future: Pair | None = None
    p_next: Pair | None = None
    p_backchannel: Pair | None = None
    p_active_now: float | None = None
    p_active_future: float | None = None


@dataclass(frozen=True, kw_only=True)
class Group(Timed):
    """In group mode, the forecast after each 100 ms frame."""

    type: Literal["group"] = "group"
    speaking: tuple[str, ...]
    """Who spoke in the frame that has just ended."""
    horizons_s: tuple[float, ...]
    p_speaking: dict[str, tuple[float, ...]]
    """Each participant's chance of speaking in the frames that end `horizons_s` from now."""
    p_collision: float
    """If the agent speaks from now on: the chance that anybody else speaks within a second."""
    p_floor_taken: float
    """If the agent keeps silent: the same."""
    best_start_s: float
    """From now until the first frame in which the others are about as likely as ever to be silent."""
    floor_holder: bool
    """Nobody is speaking, but someone may well be about to: a waiting agent should say "um"."""


@dataclass(frozen=True, kw_only=True)
class SpeechStart(Timed):
    """A speaker has started."""

    type: Literal["speech_start"] = "speech_start"
    speaker: Speaker


@dataclass(frozen=True, kw_only=True)
class SpeechEnd(Timed):
    """A speaker has fallen silent, which need not end their turn."""

    type: Literal["speech_end"] = "speech_end"
    speaker: Speaker
    silence_s: float = 0.0
    """How long before `t` they did."""
    turn_age_s: float | None = None
    """How long before `t` the user's turn began, if this speech was part of one."""


@dataclass(frozen=True, kw_only=True)
class AboutTurn(Timed):
    """A message about the user's turn, or about what they have said over the agent."""

    turn: int = 0
    """Counts them from 1, for each visitor."""
    start: float = 0.0
    end: float = 0.0
    """Its first and its latest speech."""
    text: str | None = None
    """Its words, or None until a transcript covers all of that speech."""


@dataclass(frozen=True, kw_only=True)
class Prepare(AboutTurn):
    """The user may well have finished: start composing a reply."""

    type: Literal["prepare"] = "prepare"


@dataclass(frozen=True, kw_only=True)
class Hold(Timed):
    """The user has paused and keeps the floor."""

    type: Literal["hold"] = "hold"


@dataclass(frozen=True, kw_only=True)
class TakeTurn(AboutTurn):
    """Speak now."""

    type: Literal["take_turn"] = "take_turn"
    reason: Literal["model", "timeout"]


@dataclass(frozen=True, kw_only=True)
class Utterance(AboutTurn):
    """The turn is over and its words are complete: answer them."""

    type: Literal["utterance"] = "utterance"
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class Cancel(Timed):
    """The last `prepare` or `take_turn` no longer stands."""

    type: Literal["cancel"] = "cancel"
    turn: int = 0


@dataclass(frozen=True, kw_only=True)
class Backchannel(Timed):
    """A good moment for the agent's "mm-hm" or nod."""

    type: Literal["backchannel"] = "backchannel"


@dataclass(frozen=True, kw_only=True)
class Duck(Timed):
    """The user has started over the agent: lower the volume."""

    type: Literal["duck"] = "duck"
    turn_age_s: float = 0.0
    """How long before `t` they began."""


@dataclass(frozen=True, kw_only=True)
class YieldTurn(AboutTurn):
    """The overlap is a real interruption: stop."""

    type: Literal["yield_turn"] = "yield_turn"


@dataclass(frozen=True, kw_only=True)
class Resume(AboutTurn):
    """The overlap was no turn: carry on at full volume."""

    type: Literal["resume"] = "resume"


@dataclass(frozen=True, kw_only=True)
class UserAudio(Timed):
    """The user's channel with the echo removed, ending at `t`. Only on request, with the config's consent."""

    type: Literal["user_audio"] = "user_audio"
    sample_rate: int
    pcm: bytes
    """One channel of little-endian int16. In JSON it is base64."""


@dataclass(frozen=True, kw_only=True)
class Gap(Timed):
    """Audio was lost. Stream time has moved on by `lost_s`."""

    type: Literal["gap"] = "gap"
    lost_s: float


@dataclass(frozen=True, kw_only=True)
class Fault(Timed):
    """The input or the backend has failed."""

    type: Literal["fault"] = "fault"
    code: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class Recovered(Timed):
    """The fault with this `code` is over."""

    type: Literal["recovered"] = "recovered"
    code: str


@dataclass(frozen=True, kw_only=True)
class Hello:
    """The first message on every connection."""

    type: Literal["hello"] = "hello"
    protocol: int = PROTOCOL
    model: str
    backend: str
    hop_s: float
    state: TurnState
    mode: Mode = "dyad"
    barge_in: bool = False
    """Whether the user can interrupt the agent."""
    echo: EchoVerdict = "unknown"
    """Whether the microphone hears the agent's loudspeaker."""
    echo_delay_s: float | None = None
    faults: tuple[str, ...] = ()
    """The codes of the faults that have not yet been recovered from."""


@dataclass(frozen=True, kw_only=True)
class Status(Timed):
    """The reply to a `status` request."""

    type: Literal["status"] = "status"
    model: str
    backend: str
    state: TurnState
    mode: Mode = "dyad"
    frames: int
    gaps: int
    lost_s: float
    barge_in: bool
    echo: EchoVerdict
    echo_delay_s: float | None
    levels_db: Pair
    """The last block's RMS in dBFS, for the microphone before echo cancellation and for the agent."""
    visitor_level_db: float | None = None
    """The RMS in dBFS of the speech of the person being served, while it is known."""
    present: bool = True
    """False while a client says that nobody is there."""
    ignored_s: dict[str, float] = field(default_factory=dict)
    """How much voice has been ignored since the start, for each reason."""
    pauses: int = 0
    """The visitors' mid-turn pauses since the start."""
    cut_offs: int = 0
    """Those in which `take_turn` came."""
    cut_off_rate: float | None = None
    mean_wait_s: float | None = None
    """From the end of a turn to its `take_turn`."""
    channel_levels_db: tuple[float, ...] = ()
    """Live only: the same for each of the source's channels, over the last quarter of a second."""
    faults: tuple[str, ...] = ()
    clients: int | None = None


@dataclass(frozen=True, kw_only=True)
class Error:
    """The reply to a line that the service could not use."""

    type: Literal["error"] = "error"
    detail: str


FloorEvent = Prepare | Hold | TakeTurn | Utterance | Cancel | Backchannel | Duck | YieldTurn | Resume
TurnEvent = SpeechStart | SpeechEnd | FloorEvent
TimedMessage = Frame | Group | UserAudio | TurnEvent | Gap | Fault | Recovered | Status
Message = TimedMessage | Hello | Error
