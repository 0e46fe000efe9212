"""A running kiosk labels its own pauses: one was mid-turn if the visitor went on, before the agent spoke or
within a second of its starting."""

import math

import msgspec

from vap_edge.messages import (
    Cancel,
    Frame,
    Gap,
    Group,
    Message,
    Resume,
    SpeechEnd,
    SpeechStart,
    TakeTurn,
    TimedMessage,
    YieldTurn,
)

GOES_ON_WITHIN_S = 1.0
LONGEST_PAUSE_S = 4.0
"""Where the agent says nothing, speech after this long is another turn."""
_BRIEFEST_S = 0.1
_VOICED = 0.5


class WatchedPause(msgspec.Struct):
    """Times are from its `start`. What did not happen in it is None."""

    start: float
    first_s: float
    """When it became a pause, at `speech_end`."""
    shift: list[float]
    """For each hop from then on. It is a forecast only before `silent_s`."""
    watched_s: float = 0.0
    """How long the visitor had to go on."""
    went_on_s: float | None = None
    agent_s: float | None = None
    taken_s: float | None = None
    brief: int = 0
    """How many pauses in the speech before it were too short for a `speech_end`, or a `take_turn`."""

    @property
    def mid_turn_count(self) -> int:
        return self.brief + self.is_mid_turn

    @property
    def is_mid_turn(self) -> bool:
        return self.went_on_s is not None

    @property
    def is_cut_off(self) -> bool:
        return self.is_mid_turn and self.taken_s is not None

    @property
    def wait_s(self) -> float | None:
        """After the end of a turn."""
        return None if self.is_mid_turn else self.taken_s

    @property
    def silent_s(self) -> float:
        """Until anybody spoke."""
        return min(age_s for age_s in (self.went_on_s, self.agent_s, self.watched_s) if age_s is not None)


class PauseWatch:
    """It reads a stream's messages, frames and all, so it can be in the pipeline or in a client."""

    def __init__(self) -> None:
        self.barge_in = True
        """Whether a visitor who went on over the agent would be heard."""
        self._pause: WatchedPause | None = None
        self._t = self._shift = 0.0
        self._agent_speaking = False
        self._silent_since: float | None = None  # the end of the first silent hop in the user's speech
        self._brief: int | None = None  # None unless the user is speaking

    def follow(self, message: Message) -> WatchedPause | None:
        """Returns each pause once it is known how it ended."""
        if isinstance(message, Frame | Group):
            self._t = message.t
            self._shift = (message.shift or 0.0) if isinstance(message, Frame) else 1 - message.p_collision
            if self._brief is not None and isinstance(message, Frame):
                self._brief += self._ends_brief_pause(message)
            return self._step(self._pause) if self._pause else None
        if isinstance(message, SpeechStart | SpeechEnd) and message.speaker == "agent":
            self._agent_speaking = isinstance(message, SpeechStart)
        ended = self._judge(self._pause, message) if self._pause else None
        if isinstance(message, SpeechStart) and message.speaker == "user":
            self._brief, self._silent_since = 0, None
        elif isinstance(message, SpeechEnd) and message.speaker == "user":
            if message.turn_age_s is not None and not self._agent_speaking:
                start, age_s = round(message.t - message.silence_s, 6), message.silence_s
                self._pause = WatchedPause(start, age_s, [self._shift], age_s, brief=self._brief or 0)
            self._brief = None
        return ended

    def _ends_brief_pause(self, frame: Frame) -> bool:
        since = self._silent_since
        if frame.vad[0] < _VOICED:
            self._silent_since = since or frame.t
            return False
        self._silent_since = None
        return since is not None and round(frame.t - since, 6) >= _BRIEFEST_S and not self._agent_speaking

    def _step(self, pause: WatchedPause) -> WatchedPause | None:
        age_s = round(self._t - pause.start, 6)
        if pause.agent_s is None and age_s <= LONGEST_PAUSE_S:
            pause.shift.append(self._shift)
        if pause.is_mid_turn:  # unless that voice proves to be a noise or a backchannel
            return None
        agent_s = math.inf if pause.agent_s is None else pause.agent_s
        if age_s > min(agent_s + GOES_ON_WITHIN_S * self.barge_in, LONGEST_PAUSE_S):
            return self.finish()
        pause.watched_s = age_s
        return None

    def _judge(self, pause: WatchedPause, message: Message) -> WatchedPause | None:
        age_s = round(self._t - pause.start, 6)
        over_agent = pause.agent_s is not None and (pause.went_on_s or 0) > pause.agent_s
        match message:
            case SpeechStart(speaker="agent") if pause.agent_s is None:
                pause.agent_s = age_s
            case SpeechStart(speaker="user") if not pause.is_mid_turn:
                pause.went_on_s = age_s
            case TakeTurn() if pause.taken_s is None:
                pause.taken_s = age_s
            case SpeechEnd(speaker="user", turn_age_s=None):
                pause.went_on_s = None
            case Resume() if over_agent:
                pause.went_on_s = None
            case SpeechEnd(speaker="user") if not (over_agent and self._agent_speaking):
                return self.finish()
            case YieldTurn() | Gap():
                return self.finish()
            case Cancel() if not pause.is_mid_turn:  # the visitor has left
                return self.finish()
        return None

    def finish(self) -> WatchedPause | None:
        """The open pause as it stands, for the end of a stream."""
        pause, self._pause = self._pause, None
        return pause


class PauseCounts:
    """Totals for `status`."""

    def __init__(self) -> None:
        self._watch = PauseWatch()
        self.mid_turn = self.cut_off = self._ends = 0
        self._waited_s = 0.0

    def count(self, messages: list[TimedMessage]) -> list[TimedMessage]:
        """Returns them as they are."""
        for pause in filter(None, map(self._watch.follow, messages)):
            self.mid_turn += pause.mid_turn_count
            self.cut_off += pause.is_cut_off
            if pause.wait_s is not None:
                self._ends += 1
                self._waited_s += pause.wait_s
        return messages

    @property
    def cut_off_rate(self) -> float | None:
        return round(self.cut_off / self.mid_turn, 4) if self.mid_turn else None

    @property
    def mean_wait_s(self) -> float | None:
        return round(self._waited_s / self._ends, 3) if self._ends else None
