"""One microphone's echo: it is left alone until a leak is proven, and cancelled from then on."""

import math

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.canceller import REACH_S, Canceller
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.leak import LeakDetector
from vap_edge.hearing.echo.search import FAR_UNDER, MAX_DELAY_S, Leak
from vap_edge.messages import EchoVerdict

# Once the reference has been silent for this long, no room still rings with it.
_RINGING_S = 3.0
_PAUSE_S = 0.5
_SILENT_POWER = 1e-8
# An echo found this far from where it is being cancelled has moved for good: another loudspeaker, say.
_MOVED_S = 0.1
# Fainter than the cross-talk that is left uncancelled, so that a quiet user can still interrupt.
_FAINT_POWER = 10 ** (-62 / 10)
_FADE_DB_PER_S = 60
_SPARE_BLOCKS = 16


class EchoControl:
    """Works in place on `block`, which is [2, n] at `sample_rate`: the microphone, then the reference."""

    def __init__(self, block: Samples, sample_rate: int, cancel: bool) -> None:
        self._block = block
        self._user, self._agent = block
        self._rate = sample_rate
        self._cancel = cancel
        self._block_s = block.shape[1] / sample_rate
        self._fade = 10 ** (-_FADE_DB_PER_S * self._block_s / 10)
        length, spare = math.ceil((REACH_S + 2 * self._block_s) * sample_rate), block.shape[1] * _SPARE_BLOCKS
        self._history = History(2, length, spare)
        self._detector = LeakDetector(self._history, sample_rate, self._block_s)
        self.restart()

    def restart(self) -> None:
        """Forget the room too."""
        self._user_power = self._recent_agent_power = 0.0
        self._lost, self._resting = False, True
        self._silent_s = math.inf
        self._leak: Leak | None = None
        self._canceller: Canceller | None = None
        self._detector.restart()
        self.reset()

    def reset(self) -> None:
        """The conversation is over, but the room is the same and may still ring. Part of a block is lost."""
        self.agent_power = 0.0
        """The last block's mean square."""
        self.hears_agent = False
        """Whether the reference has lately carried any sound."""
        self._expect_lost_echo()

    @property
    def maybe_echo(self) -> bool:
        """Whether the microphone's present sound could well be an echo that has yet to be proven."""
        return self._cancel and self._leak is None and self._detector.maybe_echo

    @property
    def only_agent(self) -> bool:
        """Whether the block held only echo, or a trace of the agent too faint to cancel or to be a user."""
        if self._resting:
            return False
        if self._canceller and self._canceller.shut_frames * self._canceller.frame >= len(self._user):
            return True
        faint = self._user_power < min(_FAINT_POWER, FAR_UNDER * self._recent_agent_power)
        return faint and self.hears_agent

    @property
    def verdict(self) -> EchoVerdict:
        return "leak" if self._leak else "clean" if self._detector.cleared else "unknown"

    @property
    def delay_s(self) -> float | None:
        source = self._canceller or self._leak
        return None if source is None else round(source.delay_s, 4)

    @property
    def user_power(self) -> float:
        """The last block's mean square, as the microphone gave it."""
        return float(self._user.var()) if self._resting else self._user_power

    def process(self) -> float:
        """Clean the block if need be. On finding a leak, returns the seconds of echo that got through."""
        lost, self._lost = self._lost, False
        count = len(self._agent)
        self.agent_power = agent_power = float(self._agent.dot(self._agent)) / count
        if agent_power > _SILENT_POWER:
            if self._resting:
                self._wake()
            self._silent_s, self.hears_agent = 0.0, True
        elif self._resting:
            return 0.0
        else:
            self._silent_s += self._block_s
            self.hears_agent = self.hears_agent and self._silent_s < _RINGING_S
            self._resting = not self._may_ring()
            if self._resting:
                return 0.0
        self._history.add(self._block)
        self._user_power = float(self._user.dot(self._user)) / count
        self._recent_agent_power = max(agent_power, self._recent_agent_power * self._fade)
        explained = self._canceller is not None and self._canceller.working
        leak = self._detector.hear(self._user_power, agent_power, explained)
        missed_s = 0.0
        if leak and self._is_news(leak):
            self._leak = leak
            if self._cancel:
                missed_s = self._detector.suspect_s
                self._engage(leak)
        if lost:
            self._expect_lost_echo()
        if self._canceller:
            self._clean(self._canceller)
        return missed_s

    def lose_audio(self) -> None:
        self._lost = True
        self._detector.lose_audio()

    def _expect_lost_echo(self) -> None:
        """If the agent spoke just before a gap or just after, or its echo is still on its way."""
        if self._canceller and self._silent_s < _PAUSE_S + max(self._canceller.delay_s, 0.0):
            self._canceller.lose_audio(self._silent_s)

    def _may_ring(self) -> bool:
        if self._canceller:
            return self._silent_s < _RINGING_S + self._canceller.delay_s
        return self._silent_s < MAX_DELAY_S + _PAUSE_S

    def _is_news(self, leak: Leak) -> bool:
        return self._canceller is None or abs(leak.delay_s - self._canceller.delay_s) > _MOVED_S

    def _wake(self) -> None:
        """Nothing was recorded while the agent was silent."""
        self._resting = False
        self._history.clear()
        if self._canceller:
            self._canceller.wake()

    def _engage(self, leak: Leak) -> None:
        self._canceller = canceller = Canceller(self._history, self._rate, leak)
        # Frames that don't divide the block are served from a queue, which must never run dry.
        self._cleaned = np.zeros(canceller.frame - math.gcd(canceller.frame, len(self._user)), np.float32)
        self._uncleaned = 0
        canceller.learn_from_history(len(self._user))

    def _clean(self, canceller: Canceller) -> None:
        count = len(self._user)
        pieces = [self._cleaned]
        self._uncleaned += count
        while self._uncleaned >= canceller.frame:
            self._uncleaned -= canceller.frame
            pieces.append(canceller.clean(self._uncleaned))
        cleaned = np.concatenate(pieces)
        self._user[:], self._cleaned = cleaned[:count], cleaned[count:]
