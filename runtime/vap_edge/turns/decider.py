"""The turn state of one user and one agent. docs/decisions.md has the table that this follows."""

import math
from collections.abc import Iterable

from vap_edge.config.decisions import DecisionSettings
from vap_edge.messages import (
    Backchannel,
    Duck,
    Hold,
    Prepare,
    Resume,
    Speaker,
    SpeechEnd,
    SpeechStart,
    TakeTurn,
    Timed,
    TimedMessage,
    TurnEvent,
    TurnState,
    YieldTurn,
)
from vap_edge.turns.evidence import Evidence, Finding, NewListener, Retraction, Words
from vap_edge.turns.overlap import Overlap
from vap_edge.turns.take_turn import TakeRule
from vap_edge.turns.turn import Turn
from vap_edge.turns.voice import Edge, Voice, whole_hops

_CLAIM_LASTS_S = 1.0


def _edge_event(
    edge: Edge, speaker: Speaker, voice: Voice, t: float, age_s: float | None = None
) -> TurnEvent:
    if edge == "start":
        return SpeechStart(t=t, speaker=speaker)
    return SpeechEnd(t=t, speaker=speaker, silence_s=voice.pause_s, turn_age_s=age_s)


class Decider:
    """Durations are counted in hops of evidence; `t` only stamps the events."""

    def __init__(self, settings: DecisionSettings, hop_s: float) -> None:
        self.turn = Turn()
        self.present = True
        self.ignored_s = {"background": 0.0, "absent": 0.0, "unsure": 0.0}
        """Voice that counted for nothing: too faint, with nobody there, or never surely speech."""
        self._configure(settings, hop_s)

    def _configure(self, settings: DecisionSettings, hop_s: float) -> None:
        self._settings, self._hop_s = settings, hop_s
        self._take = TakeRule(settings.min_silence_s, settings.take_threshold, settings.timeout_s)
        self._min_silence = whole_hops(settings.min_silence_s, hop_s)
        self._prepare_expiry = whole_hops(settings.prepare_expiry_s, hop_s)
        self._backchannel_after = whole_hops(settings.backchannel_after_s, hop_s)
        self._backchannel_interval = whole_hops(settings.backchannel_interval_s, hop_s)
        self._agent_backchannel = whole_hops(settings.agent_backchannel_s, hop_s)
        self._early_answer = whole_hops(settings.early_answer_s, hop_s)
        self._resume_silence = whole_hops(settings.resume_silence_s, hop_s)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._user = Voice.of_user(self._settings, self._hop_s)
        self._agent = Voice(self._settings, self._hop_s, self._settings.agent_pause_s)
        self._overlap = Overlap(self._settings, self._hop_s, self._user, self.turn)
        self.turn.reset()
        self._hop = 0
        self._yielded = False  # the agent has been told to stop, and has not yet
        self._enter("idle")

    def _enter(self, state: TurnState) -> None:
        if state not in ("agent", "overlap"):
            self._replied = False  # the user has spoken in the agent's present turn
        if state != "overlap":
            self._overlap.forget()
        self.state = state
        # The hops at which things happened, or next may.
        self._user_began = self._hop - self._user.speech_hops
        self._prepared: int | None = None
        self._next_prepare = self._hop
        self._next_backchannel = self._hop + self._backchannel_after
        self._claim_expires = 0  # until then, an agent that seemed to finish is stopped if it goes on
        self._held = False  # `hold` has been sent for this pause

    def take(self, findings: Iterable[Finding]) -> list[TimedMessage]:
        """A listener's own messages as they are, with the events that its other findings cause."""
        messages: list[TimedMessage] = []
        for finding in findings:
            if isinstance(finding, Timed):
                messages.append(finding)
            elif isinstance(finding, Evidence):
                messages += self.step(finding)
            elif isinstance(finding, Words):
                messages += [*self.turn.hear(finding), *self._settle_by_words(finding.t)]
            elif isinstance(finding, Retraction):
                messages += self._retract(finding)
            else:
                messages += self._change_listener(finding)
        return messages

    def step(self, evidence: Evidence) -> list[TurnEvent]:
        t = evidence.t
        events = self.lose_audio(t) if evidence.lost else []
        self._hop += 1
        if evidence.muted and not self._user.speaking:
            self._user.lose_audio()
        if user_edge := self._user.update(self._users_voice(evidence), faint=evidence.faint):
            age_s = self.turn.age_s(t) if self.turn.holds_last_speech_of(self._user) else None
            events.append(_edge_event(user_edge, "user", self._user, t, age_s))
            if user_edge == "end" and not self._user.sure and self.state != "user":
                self.ignored_s["unsure"] += (self._user.speech_hops - self._user.silent_hops) * self._hop_s
        if agent_edge := self._agent.update(evidence.agent_voice, evidence.agent_flag):
            events.append(_edge_event(agent_edge, "agent", self._agent, t))
            self._yielded = False
        self.turn.follow(t, self._hop_s, self._user, self._agent, self.state)
        events += self._settle_by_words(t)

        if self.state == "user":
            events += self._in_user_turn(evidence, user_edge)
        elif self.state == "overlap":
            events += self._in_overlap(evidence)
        elif self.state != "agent":
            events += self._on_open_floor(t)
        # Not `elif`: the agent may have just taken the floor from a user who is still talking.
        if self.state == "agent":
            events += self._in_agent_turn(evidence)
        return events

    def _users_voice(self, evidence: Evidence) -> float:
        if self.present and not evidence.background:
            return evidence.user_voice
        if evidence.user_voice >= self._settings.vad_on_threshold:
            self.ignored_s["background" if self.present else "absent"] += self._hop_s
        return 0.0

    def _on_open_floor(self, t: float) -> list[TurnEvent]:
        """The states `idle` and `offered`."""
        if self._agent.speaking:
            self._enter("agent")
        elif self._user.talking and self._user.sure:
            offered = self.state == "offered"
            self._enter("user")
            if offered:
                return [self.turn.cancel(t)]
        return []

    def _in_user_turn(self, evidence: Evidence, user_edge: Edge | None) -> list[TurnEvent]:
        user, agent, t = self._user, self._agent, evidence.t
        # An agent that was told to yield gets the floor back only by outlasting the user.
        claim_hops = user.silent_hops if self._yielded else agent.speech_hops
        if agent.talking and claim_hops > self._agent_backchannel:
            self._enter("agent")
            return []

        if agent.talking and self._hop < self._claim_expires:
            return self._yield(t)

        if not (user.speaking or user.voiced or agent.speaking or evidence.maybe_echo):
            rule = evidence.take_rule or self._take
            by_model = evidence.shift is not None and rule.by_model(user.silence_s, evidence.shift)
            if by_model or rule.by_timeout(user.silence_s):
                self._enter("offered")
                offer = TakeTurn(t=t, reason="model" if by_model else "timeout", **self.turn.announce())
                return [offer, *self.turn.finish(t)]

        if user_edge == "start":
            self._held = False
        if self._prepared is not None:
            outlasted = user.talking and self._hop - self._prepared >= self._prepare_expiry
            if not outlasted and user_edge != "start":
                return []
            self._prepared = None
            # A shift that stays high through long speech must not flood clients with `prepare` and `cancel`.
            self._next_prepare = self._hop + self._prepare_expiry
            return [self.turn.cancel(t)]
        return self._while_listening(evidence.shift, evidence.agent_backchannel, t)

    def _while_listening(self, shift: float | None, backchannel: float | None, t: float) -> list[TurnEvent]:
        """The events that leave the floor with the user."""
        settings, user = self._settings, self._user
        if shift is not None:
            may_prepare = self._hop >= self._next_prepare or not user.speaking
            if shift >= settings.prepare_threshold and may_prepare and not self._agent.speaking:
                self._prepared = self._hop
                return [Prepare(t=t, **self.turn.announce())]
            if shift <= settings.hold_threshold and not self._held and user.silent_hops >= self._min_silence:
                self._held = True
                return [Hold(t=t)]
        welcome = backchannel is not None and backchannel >= settings.backchannel_threshold
        if welcome and self._hop >= self._next_backchannel and not self._agent.speaking:
            self._next_backchannel = self._hop + self._backchannel_interval
            return [Backchannel(t=t)]
        return []

    def _hear_over_the_agent(self, evidence: Evidence) -> None:
        self._overlap.hear(evidence)
        self._replied = self._replied or (self._user.talking and self._user.sure)

    def _in_agent_turn(self, evidence: Evidence) -> list[TurnEvent]:
        user, agent = self._user, self._agent
        self._hear_over_the_agent(evidence)
        # A word that fell in one of the agent's pauses is judged when the agent goes on.
        if agent.talking and (user.talking or self._overlap.was_short_claim(evidence)):
            self._enter("overlap")
            return [Duck(t=evidence.t, turn_age_s=self.turn.age_s(evidence.t))]
        if not agent.speaking:
            # People answer before a question is quite over, and before we can know that it is.
            claimed = self._overlap.seems_a_claim
            answered = self._replied and user.silent_hops - agent.silent_hops <= self._early_answer
            self._enter("user" if answered else "idle")
            if answered and claimed:
                self._claim_expires = self._hop + whole_hops(_CLAIM_LASTS_S, self._hop_s)
        return []

    def _in_overlap(self, evidence: Evidence) -> list[TurnEvent]:
        user, agent, t = self._user, self._agent, evidence.t
        self._hear_over_the_agent(evidence)
        user_spoke_last = user.silent_hops < agent.silent_hops
        if agent.speaking:
            interrupted = self._overlap.is_interruption(evidence, self._hop - self._user_began)
            # While the agent may have finished, the user's words may be an answer, so the verdict waits.
            over = user.silent_hops >= self._resume_silence and not user_spoke_last
        else:
            # The agent may only have paused, so a backchannel does not stop it. It is still an answer.
            claims = self._replied and not self._overlap.seems_a_backchannel
            interrupted, over = user_spoke_last and claims, True
        if interrupted:
            return self._yield(t)
        if over:
            self._enter("agent")
            return [Resume(t=t, **self.turn.fields())]
        return []

    def _settle_by_words(self, t: float) -> list[TurnEvent]:
        """They may come after `resume`, or before the sound could have told."""
        if self.state in ("agent", "overlap") and self._agent.speaking:
            claim = self.turn.claim(t)
            if claim:
                return self._yield(t)
            if claim is False and self.state == "overlap" and not self._user.talking:
                self._enter("agent")
                return [Resume(t=t, **self.turn.fields())]
        return []

    def _yield(self, t: float) -> list[TurnEvent]:
        duck = [] if self.state == "overlap" else [Duck(t=t, turn_age_s=self.turn.age_s(t))]
        self._enter("user")
        self._yielded = self._agent.speaking
        return [*duck, YieldTurn(t=t, **self.turn.win_floor())]

    def set_presence(self, present: bool, t: float) -> list[TurnEvent]:
        """Whatever is open when everybody leaves is withdrawn."""
        self.present = present
        return [] if present else self._retract(Retraction(t, math.inf))

    def lose_audio(self, t: float) -> list[TurnEvent]:
        """Withdraw whatever is open. A turn in progress goes on when the audio does."""
        self._user.lose_audio()
        self._agent.lose_audio()
        self._overlap.forget()
        self._replied = False
        if self.state == "overlap":
            self._enter("agent")
            return [Resume(t=t, **self.turn.fields())]
        if self.state == "offered" or self._prepared is not None:
            self._enter("user")
            return [self.turn.cancel(t)]
        return []

    def _retract(self, retraction: Retraction) -> list[TurnEvent]:
        """Undo whatever began in that time."""
        t, echo_s = retraction
        events: list[TurnEvent] = [SpeechEnd(t=t, speaker="user")] if self._user.speaking else []
        self._user.fall_silent()
        self._replied = False
        began_with_echo = self._hop - self._user_began <= echo_s / self._hop_s + 1
        if self.state == "overlap" or (self.state in ("user", "offered") and began_with_echo):
            events += self.lose_audio(t)
            self._enter("agent" if self._agent.speaking else "idle")
            self.turn.close()
        return events

    def _change_listener(self, listener: NewListener) -> list[TurnEvent]:
        events = self.reset(listener.t)
        self._configure(listener.settings, listener.hop_s)
        return events

    def reset(self, t: float) -> list[TurnEvent]:
        """Close whatever is open, and start afresh."""
        voices: dict[Speaker, Voice] = {"user": self._user, "agent": self._agent}
        ends = [SpeechEnd(t=t, speaker=speaker) for speaker, voice in voices.items() if voice.speaking]
        events = [*ends, *self.lose_audio(t)]
        self._start_afresh()
        return events
