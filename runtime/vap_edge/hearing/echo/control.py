"""One microphone's echo: it is left alone until a leak is proven, and cancelled from then on."""

import math

import numpy as np

from vap_edge.audio.samples import Samples
from vap_edge.hearing.echo.canceller import REACH_S, Canceller
from vap_edge.hearing.echo.history import History
from vap_edge.hearing.echo.leak import FAR_UNDER, Leak, LeakDetector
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


class EchoControl:
    """Works in place on `block`, which is [2, n] at `sample_rate`: the microphone, then the reference."""

    def __init__(self, block: Samples, sample_rate: int, cancel: bool) -> None:
        self._block = block
        self._user, self._agent = block
        self._rate = sample_rate
        self._cancel = cancel
        self._block_s = block.shape[1] / sample_rate
        self._fade = 10 ** (-_FADE_DB_PER_S * self._block_s / 10)
        self._history = History(2, math.ceil((REACH_S + 2 * self._block_s) * sample_rate))
        self._detector = LeakDetector(self._history, sample_rate, self._block_s)
        self.reset()

    def reset(self) -> None:
        self.agent_power = 0.0
        """The last block's mean square."""
        self._user_power = self._recent_agent_power = 0.0
        self._lost = False
        self._silent_s = math.inf
        self._leak: Leak | None = None
        self._canceller: Canceller | None = None
        self._detector.reset()

    @property
    def hears_agent(self) -> bool:
        """Whether the reference has lately carried any sound."""
        return self._silent_s < _RINGING_S

    @property
    def maybe_echo(self) -> bool:
        """Whether the microphone's present sound could well be an echo that has yet to be proven."""
        return self._cancel and self._leak is None and self._detector.maybe_echo

    @property
    def only_crosstalk(self) -> bool:
        """Whether the microphone holds only a trace of the agent, too faint to cancel or to be a user."""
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
        return self._user_power if self.hears_agent else float(self._user.var())

    def process(self) -> float:
        """Clean the block if need be. On finding a leak, returns the seconds of echo that got through."""
        lost, self._lost = self._lost, False
        count = len(self._agent)
        self.agent_power = agent_power = float(self._agent.dot(self._agent)) / count
        if agent_power > _SILENT_POWER:
            if self._silent_s >= _RINGING_S:
                self._wake()
            self._silent_s = 0.0
        else:
            self._silent_s += self._block_s
            if self._silent_s >= _RINGING_S:
                return 0.0
        self._history.add(self._block)
        self._user_power = float(self._user.dot(self._user)) / count
        self._recent_agent_power = max(agent_power, self._recent_agent_power * self._fade)
        leak = self._detector.hear(self._user_power, agent_power)
        missed_s = 0.0
        if leak and self._is_news(leak):
            self._leak = leak
            if self._cancel:
                missed_s = self._detector.suspect_s
                self._engage(leak)
        if self._canceller:
            if lost and self._silent_s < _PAUSE_S:  # the agent spoke just before the gap, or just after
                self._canceller.lose_audio()
            self._clean(self._canceller)
        return missed_s

    def lose_audio(self) -> None:
        self._lost = True

    def _is_news(self, leak: Leak) -> bool:
        canceller = self._canceller
        return canceller is None or (
            abs(leak.delay_s - canceller.delay_s) > _MOVED_S and not canceller.working
        )

    def _wake(self) -> None:
        """Nothing was recorded while the agent was silent."""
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
