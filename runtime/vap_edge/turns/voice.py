"""One speaker's voice activity, steadied into stretches of speech."""

import math
from typing import Literal

from vap_edge.config.decisions import DecisionSettings

Edge = Literal["start", "end"]


def whole_hops(seconds: float, hop_s: float) -> int:
    return max(1, math.ceil(seconds / hop_s - 1e-6))


def is_voiced(vad: float, was_voiced: bool, settings: DecisionSettings) -> bool:
    """Hysteresis: a voice begins at one threshold, and lasts until it falls under the other."""
    return vad >= settings.vad_on_threshold or (was_voiced and vad >= settings.vad_off_threshold)


class Voice:
    """Speech starts after `min_speech_s` of voice in a row, and ends after `pause_s` without."""

    def __init__(self, settings: DecisionSettings, hop_s: float, pause_s: float) -> None:
        self._settings, self._hop_s = settings, hop_s
        self._start_hops = whole_hops(settings.min_speech_s, hop_s)
        self._end_hops = whole_hops(pause_s, hop_s)
        self._min_sure_hops = whole_hops(settings.min_sure_s, hop_s)
        self._run_hops = self._sure_hops = self._hops_since_sure = 0
        self._flagged = False
        self.voiced = False
        """Whether this very hop had voice, be it only a click."""
        self.speaking = False
        """Between a start and its end."""
        self.sure = False
        """Whether the model has been sure that the present or last stretch is speech, and no other sound."""
        self.speech_hops = 0
        """Since the present or last stretch of speech began."""
        self.silent_hops = 0
        """Since the last hop of speech. A sound too short to be speech does not restart the count."""

    @classmethod
    def of_user(cls, settings: DecisionSettings, hop_s: float) -> "Voice":
        return cls(settings, hop_s, settings.speech_end_s)

    @property
    def talking(self) -> bool:
        """Speaking, and not in a pause."""
        return self.speaking and self.voiced

    @property
    def pause_s(self) -> float:
        """Since the last speech, sure or not."""
        return round(self.silent_hops * self._hop_s, 6)

    @property
    def silence_s(self) -> float:
        """Since the last sure speech. It is 0 during any other voice too, where no turn can end."""
        return (
            0.0 if self.voiced or (self.speaking and not self.sure) else self._hops_since_sure * self._hop_s
        )

    def update(self, vad: float, flag: bool = False, faint: bool = False) -> Edge | None:
        """Take one hop. `flag` is the speaker's own word that it is speaking, which needs no steadying."""
        self.voiced = flag or is_voiced(vad, self.voiced, self._settings)
        self._flagged = self._flagged or flag
        self._run_hops = self._run_hops + 1 if self.voiced else 0
        self._sure_hops = self._sure_hops * (self.speaking or self.voiced) + (
            vad >= self._settings.sure_threshold and not faint
        )
        self._hops_since_sure += 1
        self.speech_hops += 1
        self.silent_hops += 1
        if self.speaking:
            if self.voiced:
                self._hear_speech()
            elif self._flagged or self.silent_hops >= self._end_hops:
                self.speaking = self._flagged = False
                return "end"
        elif flag or self._run_hops >= self._start_hops:
            self.speaking = True
            self.speech_hops = self._run_hops
            self._hear_speech()
            return "start"
        return None

    def _hear_speech(self) -> None:
        self.silent_hops = 0
        self.sure = self._sure_hops >= self._min_sure_hops
        if self.sure:
            self._hops_since_sure = 0

    def fall_silent(self) -> None:
        """End any speech here, without waiting for a pause."""
        self.speaking = self.voiced = self.sure = False
        self._run_hops = self.silent_hops = self._hops_since_sure = 0

    def lose_audio(self) -> None:
        """What was lost may have been speech, so a silence has to be heard again from its start."""
        self.silent_hops = self._hops_since_sure = 0
