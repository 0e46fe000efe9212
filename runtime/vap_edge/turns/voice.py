"""One speaker's voice activity, steadied into stretches of speech."""

from typing import Literal

Edge = Literal["start", "end"]


class Voice:
    """Speech starts after `start_hops` of voice in a row, and ends after `end_hops` without."""

    def __init__(self, on_threshold: float, off_threshold: float, start_hops: int, end_hops: int) -> None:
        self._on_threshold = on_threshold
        self._off_threshold = min(off_threshold, on_threshold)
        self._start_hops = start_hops
        self._end_hops = end_hops
        self._run_hops = 0
        self._told = False
        self.voiced = False
        """Whether this very hop had voice, be it only a click."""
        self.speaking = False
        """Between a start and its end."""
        self.speech_hops = 0
        """Since the present or last stretch of speech began."""
        self.silent_hops = 0
        """Since the last hop of speech. A sound too short to be speech does not restart the count."""

    @property
    def talking(self) -> bool:
        """Speaking, and not in a pause."""
        return self.speaking and self.voiced

    def update(self, vad: float, told: bool = False) -> Edge | None:
        """Take one hop. `told` is the speaker's own word that it is speaking, which needs no steadying."""
        self.voiced = told or vad >= (self._off_threshold if self.voiced else self._on_threshold)
        self._told = self._told or told
        self._run_hops = self._run_hops + 1 if self.voiced else 0
        self.speech_hops += 1
        self.silent_hops += 1
        if self.speaking:
            if self.voiced:
                self.silent_hops = 0
            elif self._told or self.silent_hops >= self._end_hops:
                self.speaking = self._told = False
                return "end"
        elif told or self._run_hops >= self._start_hops:
            self.speaking = True
            self.speech_hops = self._run_hops
            self.silent_hops = 0
            return "start"
        return None

    def fall_silent(self) -> None:
        """End any speech here, without waiting for a pause."""
        self.speaking = self.voiced = False
        self._run_hops = self.silent_hops = 0

    def lose_audio(self) -> None:
        """What was lost may have been speech, so a silence has to be heard again from its start."""
        self.silent_hops = 0
