"""Audio in; frames and turn-taking events out. The service and `replay` are both built on this."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from vap_edge.audio.samples import Samples, as_float, check_rate
from vap_edge.config import ConfigLike
from vap_edge.config.model import load_with_model
from vap_edge.errors import InputError, VapEdgeError
from vap_edge.hearing.channels import resolve_roles
from vap_edge.hearing.hearing import Hearing
from vap_edge.ipc.wire import RequestLike, decode_request
from vap_edge.listeners.choice import open_listener
from vap_edge.messages import Gap, Status, TimedMessage
from vap_edge.model.model import ModelLike
from vap_edge.requests import (
    Activity,
    Agent,
    AgentAudio,
    Expect,
    GetStatus,
    Presence,
    Reset,
    Transcript,
)
from vap_edge.status import Summarised, Summary, build_status
from vap_edge.turns.decider import Decider
from vap_edge.turns.evidence import Finding
from vap_edge.turns.pauses import PauseCounts
from vap_edge.words.model import text_model_for
from vap_edge.words.reviser import Reviser


class Pipeline(Summarised):
    """One conversation: samples go through hearing, a listener and the decider. Use one thread at a time.

    `config` is a TOML file's path, a dict of the same shape or a `Config`. `model`, `backend` and `threads`
    take precedence over it. `sample_rate` and `channels` describe what will be given to `push`.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        sample_rate: int = 16_000,
        channels: int = 1,
        *,
        config: ConfigLike = None,
        backend: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.config, loaded = load_with_model(config, model, backend, threads)
        self.manifest, self.backend, self.hop_s = loaded.manifest, loaded.backend, loaded.manifest.hop_s
        self.sample_rate, self.channels = check_rate(sample_rate), channels
        self.roles = resolve_roles(self.config, channels)
        self._hearing = Hearing(self.config.audio, self.roles, self.sample_rate, self.manifest)
        self.agent_block = self._hearing.block[-1]
        """The agent's audio in the model's last block, however it came."""
        self.recent_audio = self._hearing.recent
        self._listener = open_listener(self.config, loaded, self.roles, self._hearing)
        self._text_model = text_model_for(self.config)
        self._closed = False
        self.reset()

    @property
    def t(self) -> float:
        """Stream time in seconds: all the audio pushed, and all that was lost."""
        return self._hearing.t

    @property
    def samples_needed(self) -> int:
        """How many more samples will complete the model's next block."""
        return self._hearing.samples_needed

    def push(self, samples: NDArray[Any]) -> list[TimedMessage]:
        """Take [n] or [n, channels] samples, float or int16, and return each hop's frame, then its events.

        Samples that are refused change nothing.
        """
        if self._closed:
            raise VapEdgeError("the pipeline has been closed: open a new one")
        messages: list[TimedMessage] = []
        for heard in self._hearing.take(as_float(samples, self.channels)):
            messages += self._decide(self._listener.step(heard))
            messages += heard.notices
        if self._listener.mode == "group":  # its frames can end between two blocks
            messages += self._decide(self._listener.advance(self.t))
        return messages

    def _decide(self, findings: Iterable[Finding]) -> list[TimedMessage]:
        return self._pauses.count(self._decider.take(self._words.revised(findings)))

    def send(self, message: RequestLike) -> list[TimedMessage]:
        """Take a client message, as a dict, a line of JSON or a dataclass, and return what it causes."""
        match request := decode_request(message):
            case Agent() | AgentAudio():
                self._hearing.send(request)
            case Activity():
                return self._decide(self._listener.send(request, self.t))
            case Transcript() | Expect():
                return self._decide(self._words.send(request, self.t))
            case Presence(present=present) if present != self._decider.present:
                self._hearing.visitor.reset()
                return self._pauses.count([*self._decider.set_presence(present, self.t)])
            case Reset():
                self._hearing.reset()
                self._listener.reset(self.t)
                self._words.reset()
                return self._pauses.count([*self._decider.reset(self.t)])
            case GetStatus():
                return [self.status()]
        return []

    def user_audio(self, start: float, end: float) -> Samples:
        """The user's channel with the echo removed, at 16 kHz, between two times in the last minute."""
        return self.recent_audio.between(start, end)

    def skip(self, lost_s: float) -> list[TimedMessage]:
        """Report lost audio, which is not silence. Returns `gap`, then any `cancel` or `resume`."""
        if not 0 <= lost_s < float("inf"):
            raise InputError(f"lost_s is {lost_s}: give the seconds of audio that were lost, or 0 if unknown")
        self._hearing.lose_audio(lost_s)
        self._listener.lose_audio(self.t)
        return self._pauses.count([Gap(t=self.t, lost_s=round(lost_s, 6)), *self._decider.lose_audio(self.t)])

    def reset(self) -> None:
        """Become a new pipeline, for another stream. Unlike a `reset` message, this rewinds `t` too."""
        self._hearing.restart()
        self._listener.restart()
        self._decider = Decider(self._listener.settings, self._listener.hop_s)
        self._words = Reviser(self._text_model, self._listener.settings, self._decider.turn)
        self._pauses = PauseCounts()

    def summary(self) -> Summary:
        return Summary.of(self._hearing, self._listener, self._decider)

    def status(self) -> Status:
        stages = self._hearing, self._listener, self._decider
        return build_status(self.manifest.name, self.backend, *stages, self._pauses)

    def close(self) -> None:
        """Free this pipeline's state. Others that share its `Model` go on."""
        self._closed = True
        self._listener.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
