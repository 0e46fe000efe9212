"""What the listeners for groups share: SPEDO's forecast and the evidence, for each 100 ms of stream time."""

import math
from collections.abc import Collection
from typing import NamedTuple

from vap_edge.config import Config
from vap_edge.config.decisions import settings_for
from vap_edge.listeners.listener import Listener
from vap_edge.messages import AGENT
from vap_edge.spedo.chronogram import FRAME_HZ
from vap_edge.spedo.forecast import Forecaster
from vap_edge.spedo.roster import Roster
from vap_edge.spedo.table import load_table
from vap_edge.turns.evidence import Evidence, Finding

# SPEDO hears no prosody, so it needs a longer silence than VAP does, and can't say who keeps the floor.
_THRESHOLDS = {"min_silence_s": 0.6, "prepare_threshold": 0.6, "hold_threshold": 0.0}


class Voices(NamedTuple):
    """Who is speaking at one moment. The flags are those of `Heard` and `Evidence`."""

    people: Collection[str] = ()
    agent_flag: bool = False
    agent_audible: bool = False
    muted: bool = False
    maybe_echo: bool = False


class GroupListener(Listener):
    """Everybody but the agent is the decider's user. A frame has the voices at its middle."""

    mode = "group"
    hop_s = 1 / FRAME_HZ

    def __init__(self, config: Config) -> None:
        self._config = config.group
        self.settings = settings_for(_THRESHOLDS, config.decisions)
        self._forecaster = Forecaster(load_table(config.group.table))

    def reset(self, t: float) -> None:
        self._forecaster.reset()
        self._roster = Roster(self._config.leave_after_s)
        self.lose_audio(t)

    def lose_audio(self, t: float) -> None:
        self._frame = math.ceil(t * FRAME_HZ - 0.5 - 1e-6)
        self._at_middle: Voices | None = None

    def _next_frame(self, t: float, voices: Voices) -> tuple[float, Voices] | None:
        """The next frame's end and voices, if it is over by `t`. `voices` have held since the last call."""
        if self._at_middle is None and t > (self._frame + 0.5) / FRAME_HZ:
            self._at_middle = voices
        end_s, at_middle = (self._frame + 1) / FRAME_HZ, self._at_middle
        if at_middle is None or t < end_s:
            return None
        self._frame, self._at_middle = self._frame + 1, None
        return end_s, at_middle

    def _forecast(self, t: float, voices: Voices) -> list[Finding]:
        self._roster.expire(t)
        members = self._roster.members
        self._forecaster.seat(members)
        people = [name for name in voices.people if name in members]
        agent_speaks = voices.agent_flag or voices.agent_audible
        forecast = self._forecaster.step([*people, AGENT] if agent_speaks else people, t)
        self.frames += 1
        evidence = Evidence(
            t,
            user_voice=bool(people),
            agent_voice=voices.agent_audible,
            shift=1 - forecast.p_collision,
            agent_flag=voices.agent_flag,
            muted=voices.muted,
            maybe_echo=voices.maybe_echo,
        )
        return [forecast, evidence]
