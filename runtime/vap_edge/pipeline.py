"""Audio in; frames and turn-taking events out. The service and `replay` are both built on this."""

import os
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from vap_edge.audio.samples import MAX_CHANNELS, as_float, check_rate, decibels
from vap_edge.config import ConfigLike, load_config, overridden
from vap_edge.config.decisions import settings_for
from vap_edge.errors import InputError, VapEdgeError
from vap_edge.hearing.blocks import BlockFeeder
from vap_edge.hearing.channels import map_channels, map_microphones
from vap_edge.hearing.echo.bank import EchoBank
from vap_edge.hearing.echo.control import EchoControl
from vap_edge.hearing.playback import Playback
from vap_edge.ipc.wire import RequestLike, decode_request
from vap_edge.messages import EchoVerdict, Frame, Gap, Mode, Recovered, Status, TimedMessage, TurnState
from vap_edge.model.bundle import load_bundle
from vap_edge.model.projector import Projector
from vap_edge.requests import Activity, Agent, AgentAudio, GetStatus, Reset
from vap_edge.turns.dyad import Decider

if TYPE_CHECKING:
    from vap_edge.spedo.conversation import Conversation
    from vap_edge.spedo.microphones import Microphones

MAX_AGENT_SPEECH_S = 120
"""An `agent` message that is never taken back expires, or a client that hangs would leave us deaf."""
_AGENT_VOICE_POWER = 1e-5


class Pipeline:
    """One conversation. Use it from one thread at a time.

    `config` is a TOML file's path, a dict of the same shape or a `Config`. `model`, `backend` and `threads`
    take precedence over it. `sample_rate` and `channels` describe what will be given to `push`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        sample_rate: int = 16_000,
        channels: int = 1,
        *,
        config: ConfigLike = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(channels, int) or not 1 <= channels <= MAX_CHANNELS:
            raise InputError(f"channels is {channels!r}: give a whole number from 1 to {MAX_CHANNELS}")
        self.config = overridden(load_config(config), {"backend": backend, "threads": threads})
        self.sample_rate = check_rate(sample_rate)
        self.channels = channels
        channel_map = map_channels(self.config.audio, channels)
        bundle = load_bundle(self.config.model if model is None else model)
        self.manifest = manifest = bundle.manifest
        self.hop_s = manifest.hop_s
        self._block_s = manifest.block_samples / manifest.sample_rate
        settings = settings_for(manifest.thresholds, self.config.decisions)
        self._decider = Decider(settings, self.hop_s)
        self._projector = Projector(bundle, self.config.backend, self.config.threads)
        self.backend = self._projector.backend.name
        block, people = self._projector.audio, [channel_map.user]
        self._group: Conversation | None = None
        self._microphones: Microphones | None = None
        if self.config.group.has_microphones:
            from vap_edge.spedo import microphones

            named = map_microphones(self.config, channels)
            self._microphones = microphones.Microphones(bundle, self.backend, list(named), settings)
            block, people = self._microphones.audio, list(named.values())
        self._feeder = BlockFeeder(
            block, manifest.sample_rate, self.sample_rate, [*people, channel_map.agent]
        )
        echo_stage = EchoBank if self._microphones else EchoControl
        self._echo = echo_stage(block, manifest.sample_rate, self.config.audio.cancel_echo)
        self.agent_block = block[-1]
        """The agent's audio in the model's last block, however it came."""
        self._playback = Playback(self.agent_block, manifest.sample_rate)
        self._captures_agent = channel_map.agent is not None
        self._closed = False
        self.reset()

    @property
    def t(self) -> float:
        """Stream time in seconds: all the audio pushed, and all that was lost."""
        return round(self._position / self.sample_rate, 6)

    @property
    def state(self) -> TurnState:
        return (self._group or self._decider).state

    @property
    def mode(self) -> Mode:
        return "group" if self._group else "dyad"

    @property
    def faults(self) -> tuple[str, ...]:
        """The codes of those that the pipeline has raised itself, and not yet recovered from."""
        return self._group.faults if self._group else ()

    @property
    def barge_in(self) -> bool:
        """Whether the user can interrupt: the agent's audio is at hand, or the microphone cancels echo."""
        if self._group and not self._microphones:
            return True  # a diarizer tells the people from the agent
        return self._captures_agent or self._streamed or self.config.audio.microphone_cancels_echo

    @property
    def echo(self) -> EchoVerdict:
        """Whether the microphone has been found to hear the agent."""
        return self._echo.verdict

    @property
    def echo_delay_s(self) -> float | None:
        """From the agent's audio to its echo, once a leak has been found."""
        return self._echo.delay_s

    @property
    def samples_needed(self) -> int:
        """How many more samples will complete the model's next block. Fewer can give no message."""
        return self._feeder.missing

    def push(self, samples: NDArray[Any]) -> list[TimedMessage]:
        """Take [n] or [n, channels] samples, float or int16, and return each hop's frame, then its events.

        Samples that are refused change nothing.
        """
        if self._closed:
            raise VapEdgeError("the pipeline has been closed: open a new one")
        samples = as_float(samples, self.channels)
        feeder = self._feeder
        messages: list[TimedMessage] = []
        start, end = 0, len(samples)
        while start < end:
            count = min(feeder.missing, end - start)
            complete = feeder.feed(samples, start, count)
            start += count
            self._position += count
            if complete:
                self._step(messages)
        if self._group and not self._microphones:
            messages += self._group.advance(self.t)
        return messages

    @property
    def _echo_is_handled(self) -> bool:
        """Just now: an agent channel that has gone digitally silent is no reference."""
        return self._echo.hears_agent or self.config.audio.microphone_cancels_echo

    def _step(self, messages: list[TimedMessage]) -> None:
        """Run the block that the feeder has just completed."""
        told = self._position <= self._agent_until
        if self._streamed:
            self._playback.play()
            # The audio knows better than a message when the voice stops: it may end in a long silence.
            told = told and not self._playback.playing
        echo_s = self._echo.process() if self._captures_agent or self._streamed else 0.0
        if self._group:
            messages += self._step_group(self._group, told, echo_s)
            return
        if echo_s:
            messages += self._decider.retract(echo_s, self._block_end_s())
        if projection := self._projector.step(told):
            t = self._block_end_s()
            self._frames += 1
            messages.append(Frame(t=t, **projection._asdict()))
            if self.manifest.head == "mono" and self._echo.agent_power > _AGENT_VOICE_POWER:
                projection = projection._replace(vad=(projection.vad[0], 1.0))  # it does not hear the agent
            if self._echo.only_crosstalk:
                projection = projection._replace(vad=(0.0, projection.vad[1]))
            messages += self._decider.step(projection, told, t, self._echo_is_handled, self._echo.in_doubt)

    def _step_group(self, group: "Conversation", told: bool, echo_s: float) -> list[TimedMessage]:
        echo, t = self._echo, self._block_end_s()
        audible = echo.agent_power > _AGENT_VOICE_POWER
        if not self._microphones:
            return group.hear_agent(told, audible, t)
        messages = group.hear(
            self._microphones.speakers(), told, audible, self._echo_is_handled, echo.in_doubt, t
        )
        return messages + group.retract(echo_s, t) if echo_s else messages

    def _new_group(self) -> "Conversation":
        from vap_edge.spedo.conversation import Conversation

        names = self._microphones.names if self._microphones else ()
        return Conversation(self.config, self._block_s, names, self.t)

    def _leave_stale_group(self) -> list[Recovered]:
        """Where only `activity` messages made this a group, and they have stopped, use the microphone."""
        faults = self.faults if self.config.group.source == "auto" else ()
        if self._group and faults:
            self._frames += self._group.frames
            self._group = None
        return [Recovered(t=self.t, code=code) for code in faults]

    def _block_end_s(self) -> float:
        return round(self._origin_s + self._feeder.blocks * self._block_s, 6)

    def send(self, message: RequestLike) -> list[TimedMessage]:
        """Take a client message, as a dict, a line of JSON or a dataclass, and return what it causes."""
        match decode_request(message):
            case Agent(speaking=speaking):
                self._agent_until = self._position + speaking * MAX_AGENT_SPEECH_S * self.sample_rate
                if not speaking:
                    self._playback.stop()
            case AgentAudio(sample_rate=sample_rate, pcm=pcm):
                if self._captures_agent:
                    raise InputError(
                        "the agent's audio is already being captured: stop sending agent_audio, "
                        'or set audio.agent_channel to "none"'
                    )
                self._playback.queue(pcm, check_rate(sample_rate), self._into_block_s())
                self._streamed = True
            case Activity() as activity:
                if self._group:
                    return self._group.tell(activity, self.t)
                self._group = self._new_group()
                return [*self._decider.reset(self.t), *self._group.tell(activity, self.t)]
            case Reset():
                self._forget()
                return [*(self._group or self._decider).reset(self.t), *self._leave_stale_group()]
            case GetStatus():
                return [self.status()]
        return []

    def skip(self, lost_s: float) -> list[TimedMessage]:
        """Report lost audio, which is not silence. Returns `gap`, then any `cancel` or `resume`."""
        if not 0 <= lost_s < float("inf"):
            raise InputError(f"lost_s is {lost_s}: give the seconds of audio that were lost, or 0 if unknown")
        self._position += round(lost_s * self.sample_rate)
        self._gaps += 1
        self._lost_s += lost_s
        self._echo.lose_audio()
        self._playback.skip(self._into_block_s())
        self._restart_blocks()
        withdrawn = (self._group or self._decider).lose_audio(self.t)
        return [Gap(t=self.t, lost_s=round(lost_s, 6)), *withdrawn]

    def status(self) -> Status:
        return Status(
            t=self.t,
            model=self.manifest.name,
            backend=self.backend,
            state=self.state,
            mode=self.mode,
            frames=self._frames + (self._group.frames if self._group else 0),
            faults=self.faults,
            gaps=self._gaps,
            lost_s=round(self._lost_s, 6),
            barge_in=self.barge_in,
            echo=self.echo,
            echo_delay_s=self.echo_delay_s,
            levels_db=(decibels(self._echo.user_power), decibels(self._echo.agent_power)),
        )

    def reset(self) -> None:
        """Become a new pipeline, for another stream. Unlike a `reset` message, this rewinds `t` too."""
        self._position = self._frames = self._gaps = 0
        self._lost_s = 0.0
        self._streamed = False
        self._forget()
        self._decider.reset(0.0)
        self._group = None
        if self._microphones or self.config.group.source == "activity":
            self._group = self._new_group()
        elif self.config.group.table:
            self._new_group()  # a bad table is reported now, and not at the first `activity` message

    def _forget(self) -> None:
        self._agent_until = 0
        self._playback.stop()
        self._echo.reset()
        self._projector.reset()
        if self._microphones:
            self._microphones.reset()
        self._restart_blocks()

    def _into_block_s(self) -> float:
        """How far the stream has gone past the last whole block."""
        return max(
            self._position / self.sample_rate - self._origin_s - self._feeder.blocks * self._block_s, 0.0
        )

    def _restart_blocks(self) -> None:
        self._feeder.reset()
        self._origin_s = self._position / self.sample_rate

    def close(self) -> None:
        self._closed = True
        self._projector.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
