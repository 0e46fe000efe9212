"""The turn state of one user and one agent. docs/decisions.md has the table that this follows."""

import math

from vap_edge.config.decisions import DecisionSettings
from vap_edge.messages import (
    Backchannel,
    Cancel,
    Duck,
    Hold,
    Prepare,
    Resume,
    Speaker,
    SpeechEnd,
    SpeechStart,
    TakeTurn,
    TurnEvent,
    TurnState,
    YieldTurn,
)
from vap_edge.model.projector import Projection
from vap_edge.turns import cues
from vap_edge.turns.deafness import Deafness
from vap_edge.turns.voice import Edge, Voice


def _edge_event(edge: Edge, speaker: Speaker, t: float) -> TurnEvent:
    return SpeechStart(t=t, speaker=speaker) if edge == "start" else SpeechEnd(t=t, speaker=speaker)


class Decider:
    """Call `step` once a hop. Durations are counted in hops heard; `t` only stamps the events."""

    def __init__(self, settings: DecisionSettings, hop_s: float) -> None:
        def hops(seconds: float) -> int:
            return max(1, math.ceil(seconds / hop_s - 1e-6))

        self.settings = settings
        self._hop_s = hop_s
        self._min_speech = hops(settings.min_speech_s)
        # `speech_end` always comes before the `take_turn` that follows it.
        self._user_pause = hops(min(settings.user_pause_s, settings.min_silence_s, settings.timeout_s))
        self._agent_pause = hops(settings.agent_pause_s)
        self._min_silence = hops(settings.min_silence_s)
        self._timeout = hops(settings.timeout_s)
        self._prepare_expiry = hops(settings.prepare_expiry_s)
        self._backchannel_after = hops(settings.backchannel_after_s)
        self._backchannel_interval = hops(settings.backchannel_interval_s)
        self._agent_backchannel = hops(settings.agent_backchannel_s)
        self._min_interruption = hops(settings.min_interruption_s)
        self._max_backchannel = hops(settings.max_backchannel_s)
        self._resume_silence = hops(settings.resume_silence_s)
        self._start_afresh()

    def _start_afresh(self) -> None:
        thresholds = self.settings.vad_on_threshold, self.settings.vad_off_threshold
        self.user = Voice(*thresholds, self._min_speech, self._user_pause)
        self._agent = Voice(*thresholds, self._min_speech, self._agent_pause)
        self._deafness = Deafness(self._hop_s)
        self._hop = 0
        self._yielded = False  # the agent has been told to stop, and has not yet
        self._enter("idle")

    def _enter(self, state: TurnState) -> None:
        self.state = state
        # The hops at which things happened, or next may.
        self._user_began = self._hop - self.user.speech_hops
        self._prepared: int | None = None
        self._next_prepare = self._hop
        self._next_backchannel = self._hop + self._backchannel_after
        self._held = False  # `hold` has been sent for this pause
        self._replied = False  # the user has spoken since the agent's voice was last heard

    def step(
        self,
        projection: Projection,
        agent_speaking: bool,
        t: float,
        barge_in: bool = True,
        in_doubt: bool = False,
    ) -> list[TurnEvent]:
        """Without `barge_in`, what the microphone hears while `agent_speaking` is taken for echo.

        While it is `in_doubt` whether the microphone hears the user or an echo, no overlap is judged long.
        """
        self._hop += 1
        events: list[TurnEvent] = []
        vad = projection.vad[0]
        if self._deafness.update(agent_speaking and not barge_in, vad >= self.settings.vad_off_threshold):
            vad = 0.0
            if not self.user.speaking:
                self.user.lose_audio()
        if user_edge := self.user.update(vad):
            events.append(_edge_event(user_edge, "user", t))
        if agent_edge := self._agent.update(projection.vad[1], agent_speaking):
            events.append(_edge_event(agent_edge, "agent", t))
            self._yielded = False

        if self.state == "user":
            events += self._in_user_turn(projection, user_edge, t)
        elif self.state == "overlap":
            events += self._in_overlap(projection, in_doubt, t)
        elif self.state != "agent":
            events += self._on_open_floor(t)
        # Not `elif`: the agent may have just taken the floor from a user who is still talking.
        if self.state == "agent":
            events += self._in_agent_turn(t)
        return events

    def _on_open_floor(self, t: float) -> list[TurnEvent]:
        """The states `idle` and `offered`."""
        if self._agent.speaking:
            self._enter("agent")
        elif self.user.talking:
            offered = self.state == "offered"
            self._enter("user")
            if offered:
                return [Cancel(t=t)]
        return []

    def _in_user_turn(self, projection: Projection, user_edge: Edge | None, t: float) -> list[TurnEvent]:
        user, agent = self.user, self._agent
        # An agent that was told to yield gets the floor back only by outlasting the user.
        claim_hops = user.silent_hops if self._yielded else agent.speech_hops
        if agent.talking and claim_hops > self._agent_backchannel:
            self._enter("agent")
            return []

        shift = cues.shift(projection)
        if not (user.speaking or user.voiced or agent.speaking):
            confident = shift is not None and shift >= self.settings.take_threshold
            by_model = confident and user.silent_hops >= self._min_silence
            if by_model or user.silent_hops >= self._timeout:
                self._enter("offered")
                return [TakeTurn(t=t, reason="model" if by_model else "timeout")]

        if user_edge == "start":
            self._held = False
        if self._prepared is not None:
            outlasted = user.talking and self._hop - self._prepared >= self._prepare_expiry
            if not outlasted and user_edge != "start":
                return []
            self._prepared = None
            # A cue that stays high through long speech must not flood clients with `prepare` and `cancel`.
            self._next_prepare = self._hop + self._prepare_expiry
            return [Cancel(t=t)]
        return self._listener_cues(shift, cues.agent_backchannel(projection), t)

    def _listener_cues(self, shift: float | None, backchannel: float | None, t: float) -> list[TurnEvent]:
        settings, user = self.settings, self.user
        if shift is not None:
            may_prepare = self._hop >= self._next_prepare or not user.speaking
            if shift >= settings.prepare_threshold and may_prepare and not self._agent.speaking:
                self._prepared = self._hop
                return [Prepare(t=t)]
            if shift <= settings.hold_threshold and not self._held and user.silent_hops >= self._min_silence:
                self._held = True
                return [Hold(t=t)]
        welcome = backchannel is not None and backchannel >= settings.backchannel_threshold
        if welcome and self._hop >= self._next_backchannel and not self._agent.speaking:
            self._next_backchannel = self._hop + self._backchannel_interval
            return [Backchannel(t=t)]
        return []

    def _in_agent_turn(self, t: float) -> list[TurnEvent]:
        user, agent = self.user, self._agent
        if user.talking and agent.talking:
            self._enter("overlap")
            return [Duck(t=t)]
        # A quick reply starts before we can know that the agent has finished and not merely paused.
        self._replied = user.talking or (self._replied and not agent.talking)
        if not agent.speaking:
            self._enter("user" if self._replied else "idle")
        return []

    def _in_overlap(self, projection: Projection, in_doubt: bool, t: float) -> list[TurnEvent]:
        user, agent = self.user, self._agent
        user_spoke_last = user.silent_hops < agent.silent_hops
        if agent.speaking:
            interrupted = user.talking and not in_doubt and self._is_interruption(projection)
            # While the agent may have finished, the user's words may be an answer, so the verdict waits.
            over = user.silent_hops >= self._resume_silence and not user_spoke_last
        else:
            interrupted, over = user_spoke_last, True
        if interrupted:
            self._enter("user")
            self._yielded = agent.speaking
            return [YieldTurn(t=t)]
        if over:
            self._enter("agent")
            return [Resume(t=t)]
        return []

    def _is_interruption(self, projection: Projection) -> bool:
        length = self._hop - self._user_began
        if length >= self._max_backchannel:
            return True
        shift = cues.shift(projection)
        return (
            length >= self._min_interruption
            and shift is not None
            and 1 - shift >= self.settings.yield_threshold
            and cues.user_backchannel(projection) <= self.settings.user_backchannel_threshold
        )

    def lose_audio(self, t: float) -> list[TurnEvent]:
        """Withdraw whatever is open. A turn in progress goes on when the audio does."""
        self.user.lose_audio()
        self._agent.lose_audio()
        if self.state == "overlap":
            self._enter("agent")
            return [Resume(t=t)]
        if self.state == "offered" or self._prepared is not None:
            self._enter("user")
            return [Cancel(t=t)]
        return []

    def retract(self, echo_s: float, t: float) -> list[TurnEvent]:
        """The microphone's last `echo_s` held the agent's echo. Undo whatever that began."""
        events: list[TurnEvent] = [SpeechEnd(t=t, speaker="user")] if self.user.speaking else []
        self.user.fall_silent()
        self._deafness.echo_removed()
        self._replied = False
        began_with_echo = self._hop - self._user_began <= echo_s / self._hop_s + 1
        if self.state == "overlap" or (self.state in ("user", "offered") and began_with_echo):
            events += self.lose_audio(t)
            self._enter("agent" if self._agent.speaking else "idle")
        return events

    def reset(self, t: float) -> list[TurnEvent]:
        """Close whatever is open, and start afresh."""
        voices: dict[Speaker, Voice] = {"user": self.user, "agent": self._agent}
        ends = [SpeechEnd(t=t, speaker=speaker) for speaker, voice in voices.items() if voice.speaking]
        events = [*ends, *self.lose_audio(t)]
        self._start_afresh()
        return events
