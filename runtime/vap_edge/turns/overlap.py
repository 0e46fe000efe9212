"""Telling an interruption from a backchannel."""

from vap_edge.config.decisions import DecisionSettings
from vap_edge.turns.evidence import Evidence
from vap_edge.turns.turn import Turn
from vap_edge.turns.voice import Voice, whole_hops

# A shorter silence may be inside a word, as in "uh-huh".
_WORD_GAP_S = 0.08


class Overlap:
    """Judges what `user` says in the agent's turn: by its words, or else its sound, or else its length."""

    def __init__(self, settings: DecisionSettings, hop_s: float, user: Voice, turn: Turn) -> None:
        self._settings, self._user, self._turn = settings, user, turn
        self._min_interruption = whole_hops(settings.min_interruption_s, hop_s)
        self._max_backchannel = whole_hops(settings.max_backchannel_s, hop_s)
        self._word_gap = whole_hops(_WORD_GAP_S, hop_s)
        self.forget()

    def forget(self) -> None:
        self._backchannel: float | None = None  # the model's latest reading of the user's voice
        self._by_words: bool | None = None

    def hear(self, evidence: Evidence) -> None:
        if self._user.talking:
            self._backchannel = evidence.user_backchannel
        self._by_words = self._turn.claim(evidence.t)

    def _is_claim(self) -> bool | None:
        """None where there are no words, and the model has not heard the user or can't tell by the sound."""
        if self._by_words is not None:
            return self._by_words
        threshold = self._settings.short_claim_threshold
        return None if self._backchannel is None or not threshold else self._backchannel < threshold

    @property
    def seems_a_claim(self) -> bool:
        return self._is_claim() is True

    @property
    def seems_a_backchannel(self) -> bool:
        return self._is_claim() is False

    def was_short_claim(self, evidence: Evidence) -> bool:
        """The user has said something, such as "stop", that is over and was no backchannel."""
        over = self._user.sure and self._user.silent_hops >= self._word_gap
        return over and not evidence.maybe_echo and self.seems_a_claim

    def is_interruption(self, evidence: Evidence, length_hops: int) -> bool:
        if evidence.maybe_echo or not (self._user.talking and self._user.sure):
            return self.was_short_claim(evidence)
        if self._by_words is not None:
            return self._by_words
        return length_hops >= self._max_backchannel or (
            length_hops >= self._min_interruption
            and evidence.shift is not None
            and 1 - evidence.shift >= self._settings.yield_threshold
            and evidence.user_backchannel <= self._settings.user_backchannel_threshold
        )
