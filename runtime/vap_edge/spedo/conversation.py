"""Group mode: who is speaking in; `group` messages and turn events out, every 100 ms of stream time."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from vap_edge.config import Config
from vap_edge.config.decisions import settings_for
from vap_edge.errors import InputError
from vap_edge.messages import AGENT, Fault, Recovered, TimedMessage, TurnEvent, TurnState
from vap_edge.model.projector import Projection
from vap_edge.requests import Activity
from vap_edge.spedo.chronogram import FRAME_HZ
from vap_edge.spedo.forecast import Forecaster
from vap_edge.spedo.roster import Roster
from vap_edge.spedo.table import load_table
from vap_edge.turns.deafness import Deafness
from vap_edge.turns.dyad import Decider

_STALE = "activity_stale"
# SPEDO hears no prosody, so it needs a longer silence than VAP does, and can't say who keeps the floor.
_THRESHOLDS = {"min_silence_s": 0.6, "prepare_threshold": 0.6, "hold_threshold": 0.0}


class _Agent(NamedTuple):
    told: bool = False
    """A client says that the agent is speaking."""
    audible: bool = False
    """Its audio says so."""
    in_doubt: bool = False
    """What the microphones hear may be its echo."""


class Conversation:
    """The turn state is that of one user and the agent, with everybody else as the user.

    With `microphones`, which are the participants' names, activity comes from `hear`; without, from `tell`.
    A frame is spoken by whoever is speaking at its middle, as in a chronogram.
    """

    def __init__(self, config: Config, block_s: float, microphones: Sequence[str], t: float) -> None:
        self._config, self._block_s, self._microphones = config.group, block_s, tuple(microphones)
        self._forecaster = Forecaster(load_table(config.group.table))
        self._decider = Decider(settings_for(_THRESHOLDS, config.decisions), 1 / FRAME_HZ)
        self.frames = 0
        self._stale = False
        self.reset(t)

    @property
    def state(self) -> TurnState:
        return self._decider.state

    @property
    def faults(self) -> tuple[str, ...]:
        return (_STALE,) if self._stale else ()

    def reset(self, t: float) -> list[TurnEvent]:
        self._forecaster.reset()
        self._roster = Roster(self._config.leave_after_s)
        self._roster.tell((), self._microphones, t)
        self._deafness = Deafness(self._block_s)
        self._speaking: Collection[str] = ()
        self._agent = _Agent()
        self._agent_named = False
        self._told_s = t
        self._resume_at(t)
        return self._decider.reset(t)

    def _resume_at(self, t: float) -> None:
        self._frame = math.ceil(t * FRAME_HZ - 0.5 - 1e-6)
        self._middle: tuple[Collection[str], _Agent] | None = None

    def lose_audio(self, t: float) -> list[TurnEvent]:
        self._resume_at(t)
        return self._decider.lose_audio(t)

    def tell(self, activity: Activity, t: float) -> list[TimedMessage]:
        """From `t` until the next message."""
        speaking = set(activity.speaking) - {AGENT}
        present = None if activity.present is None else set(activity.present) - {AGENT}
        if self._microphones:
            if activity.speaking or present is None or not present <= set(self._microphones):
                raise InputError(
                    'the microphones say who is speaking: send an empty "speaking", '
                    f'and in "present" those in use of {", ".join(self._microphones)}'
                )
        else:
            self._speaking, self._agent_named = speaking, AGENT in activity.speaking
        self._roster.tell(speaking, present, t)
        was_stale, self._stale, self._told_s = self._stale, False, t
        return [Recovered(t=t, code=_STALE)] if was_stale else []

    def hear(
        self, speaking: Collection[str], told: bool, audible: bool, barge_in: bool, in_doubt: bool, t: float
    ) -> list[TimedMessage]:
        """The microphones' block that ends at `t`. The flags are as in `_Agent` and the decider."""
        deaf = self._deafness.update(told and not barge_in, bool(speaking))
        self._speaking, self._agent = () if deaf else speaking, _Agent(told, audible, in_doubt)
        return self.advance(t)

    def retract(self, echo_s: float, t: float) -> list[TimedMessage]:
        self._deafness.echo_removed()
        return [*self._decider.retract(echo_s, t)]

    def hear_agent(self, told: bool, audible: bool, t: float) -> list[TimedMessage]:
        """Without microphones: from `t` on."""
        messages = self.advance(t)
        self._agent = _Agent(told, audible)
        return messages

    def advance(self, t: float) -> list[TimedMessage]:
        """Nothing has changed up to `t`."""
        messages: list[TimedMessage] = []
        while True:
            if self._middle is None and t > (self._frame + 0.5) / FRAME_HZ:
                agent = self._agent._replace(told=True) if self._agent_named else self._agent
                self._middle = self._speaking, agent
            end_s = (self._frame + 1) / FRAME_HZ
            if self._middle is None or t < end_s:
                return messages
            messages += self._watch(end_s) + self._step(*self._middle, end_s)
            self._frame, self._middle = self._frame + 1, None

    def _watch(self, t: float) -> list[TimedMessage]:
        limit_s = self._config.stale_after_s
        if self._microphones or self._stale or t - self._told_s <= limit_s + 1e-6:
            return []
        self._stale, self._agent_named = True, False
        detail = f"no activity message for {limit_s:g} s: check the diarizer, and have it repeat each second"
        return [Fault(t=t, code=_STALE, detail=detail)]

    def _step(self, speaking: Collection[str], agent: _Agent, t: float) -> list[TimedMessage]:
        if self._stale and speaking:
            # Nobody knows whether they have finished, which is as lost audio, and never a reason to speak.
            withdrawn = self._decider.lose_audio(t)
            return [*withdrawn, *self._decider.step(Projection((0.0, agent.audible)), agent.told, t)]
        self._roster.expire(t)
        members = self._roster.members
        self._forecaster.seat(members)
        people = [name for name in speaking if name in members]
        forecast = self._forecaster.step([*people, AGENT] if agent.told or agent.audible else people, t)
        self.frames += 1
        risk = forecast.p_collision
        projection = Projection(vad=(bool(people), agent.audible), p_next=(risk, 1 - risk))
        events = self._decider.step(projection, agent.told, t, in_doubt=agent.in_doubt)
        return [forecast, *events]
