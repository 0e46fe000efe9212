"""The first stage: a stream's samples in, and `Heard` out, once a block. It keeps the stream's time."""

from collections.abc import Iterator

import numpy as np

from vap_edge.audio.samples import Samples, decibels
from vap_edge.config import AudioConfig
from vap_edge.hearing.agent import AgentVoice
from vap_edge.hearing.blocks import BlockFeeder
from vap_edge.hearing.channels import Roles
from vap_edge.hearing.copied import CopiedChannel
from vap_edge.hearing.echo.bank import EchoBank
from vap_edge.hearing.heard import Heard
from vap_edge.hearing.mute import Mute
from vap_edge.hearing.offset import Offset
from vap_edge.hearing.recent import RecentAudio
from vap_edge.hearing.reference import ReferenceWatch
from vap_edge.hearing.visitor import Visitor
from vap_edge.messages import Fault, Pair, Recovered
from vap_edge.model.bundle import Manifest
from vap_edge.requests import Agent, AgentAudio

_AGENT_VOICE_POWER = 1e-5


class Hearing:
    def __init__(self, config: AudioConfig, roles: Roles, sample_rate: int, manifest: Manifest) -> None:
        self._sample_rate = sample_rate
        self._block_s = manifest.block_s
        self._microphone_cancels_echo = config.microphone_cancels_echo
        rate, channels = manifest.sample_rate, [*roles.microphones.values(), roles.agent]
        self.block = np.zeros((len(channels), manifest.block_samples), np.float32)
        self._feeder = BlockFeeder(self.block, rate, sample_rate, channels)
        self._copy = CopiedChannel(self.block) if roles.agent_is_assumed else None
        self._offsets = [Offset(row, self._block_s) for row in self.block[:-1]]
        self._agent = AgentVoice(self.block[-1], rate, sample_rate, captured=roles.agent is not None)
        self.echo = EchoBank(self.block, rate, config.cancel_echo)
        self.recent = RecentAudio(self.block[:-1], rate, config.history_s)
        self._reference_failed = False  # the agent last spoke with no sound in its audio
        self._reference = ReferenceWatch(self._block_s)
        self.mute = Mute()
        self.visitor = Visitor(self._block_s, config.floor_db)
        """The listener steps these two, since only the listener knows whether a microphone holds a voice."""
        self.restart()

    @property
    def t(self) -> float:
        return round(self._position / self._sample_rate, 6)

    @property
    def samples_needed(self) -> int:
        return self._feeder.missing

    @property
    def levels_db(self) -> Pair:
        return decibels(self.echo.user_power), decibels(self.echo.agent_power)

    @property
    def faults(self) -> tuple[str, ...]:
        return self._reference.faults

    @property
    def barge_in(self) -> bool:
        """Whether a user who spoke over the agent would be heard, as far as is known now."""
        if self._microphone_cancels_echo:
            return True
        if not self._agent.has_audio or self.mute.awaits_echo or (self._copy and self._copy.found):
            return False
        if self.echo.hears_agent or self._agent.playing:
            return True
        return not (self._reference_failed or self._agent.flagged(self._position))

    def take(self, samples: Samples) -> Iterator[Heard]:
        """Each block that these [n, channels] samples complete."""
        feeder, start, end = self._feeder, 0, len(samples)
        while start < end:
            count = min(feeder.missing, end - start)
            complete = feeder.feed(samples, start, count)
            start += count
            self._position += count
            if complete:
                yield self._step()

    def _step(self) -> Heard:
        t = round(self._origin_s + self._feeder.blocks * self._block_s, 6)
        if self._copy and not self._copy.ruled_out:
            self._copy.step()
        for offset in self._offsets:
            offset.step()
        flag, echo = self._agent.step(self._position), self.echo
        missed_s = echo.step() if self._agent.has_audio else 0.0
        # An agent channel that has gone digitally silent is no reference.
        unreferenced = flag and not (echo.hears_agent or self._microphone_cancels_echo)
        self._reference_failed = unreferenced or (self._reference_failed and not echo.hears_agent)
        self.recent.add(t, silent=unreferenced)
        audible = echo.agent_power > _AGENT_VOICE_POWER
        notices = self._watch_reference(t, flag) if self._agent.has_audio else ()
        return Heard(
            t, self.block, echo.crosstalk, flag, audible, unreferenced, echo.maybe_echo, missed_s, notices
        )

    def _watch_reference(self, t: float, flag: bool) -> tuple[Fault | Recovered, ...]:
        needed = flag and not (self._microphone_cancels_echo or (self._copy and self._copy.found))
        return self._reference.step(t, self.echo.agent_power, needed and self.mute.voiced)

    def send(self, request: Agent | AgentAudio) -> None:
        if isinstance(request, Agent):
            self._agent.set_flag(request.speaking, self._position)
        else:
            self._agent.queue(request, self._into_block_s())

    def lose_audio(self, lost_s: float) -> None:
        self._position += round(lost_s * self._sample_rate)
        self.gaps += 1
        self.lost_s += lost_s
        self.echo.lose_audio()
        self._agent.skip(self._into_block_s())
        self._start_block()

    def reset(self) -> None:
        """Forget the conversation, but not the room. The stream's time and totals run on."""
        self.block[:] = 0
        self.recent.forget()
        self._reference_failed = False
        if self._copy:
            self._copy.reset()
        self._agent.reset()
        self.echo.reset()
        self.mute.reset()
        self.visitor.reset()
        for offset in self._offsets:
            offset.reset()
        self._start_block()

    def restart(self) -> None:
        """Begin another stream."""
        self._position = self.gaps = 0
        self.lost_s = 0.0
        self._agent.restart()
        self.recent.restart()
        self._reference.restart()
        self.mute.restart()
        self.echo.restart()
        self.reset()

    def _into_block_s(self) -> float:
        """How far the stream has gone past the last whole block."""
        since_origin_s = self._position / self._sample_rate - self._origin_s
        return max(since_origin_s - self._feeder.blocks * self._block_s, 0.0)

    def _start_block(self) -> None:
        self._feeder.reset()
        self._origin_s = self._position / self._sample_rate
