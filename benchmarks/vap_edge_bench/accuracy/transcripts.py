"""What a client would send as a conversation plays: the agent's flag, and the user's words at each pause."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from vap_edge.errors import InputError
from vap_edge.labels.annotations import runs
from vap_edge.labels.audio import SAMPLE_RATE, whole
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import MIN_PAUSE_S, user_phrases
from vap_edge.labels.switchboard import spoken_text
from vap_edge.model.objective import LABEL_RATE_HZ
from vap_edge.requests import Agent, Request, Transcript
from vap_edge_bench.recognition import Recognise

Script = list[tuple[float, Request]]
"""Requests, each with its stream time, in order."""

_LEAD_S = 0.3
_LAST_WORDS, _LAST_S = 60, 25


def agent_flags(case: Conversation) -> Script:
    """An agent that is labelled but not recorded says when it speaks, as it would over the socket."""
    if case.activity is None or case.audio is None or case.audio.shape[1] > 1:
        return []
    edges = enumerate(runs(case.activity[:, 1]).ravel().tolist())
    return [(frame / LABEL_RATE_HZ, Agent(speaking=index % 2 == 0)) for index, frame in edges]


def turns_so_far(case: Conversation) -> Iterator[tuple[float, float]]:
    """For each of the user's pauses, the start and end of the audio that a recogniser would be given."""
    starts_s = {} if case.activity is None else {end: start for start, end in user_phrases(case.activity)}
    for end_s in (pause.start_s for pause in case.pauses):
        yield max(starts_s.get(end_s, 0) - _LEAD_S, end_s - _LAST_S, 0), end_s + MIN_PAUSE_S


@dataclass(frozen=True)
class Transcripts:
    """Each turn so far, `late_s` after each of its pauses: from `recognise`, or else from the labels."""

    late_s: float = 0.0
    recognise: Recognise | None = None

    def __call__(self, case: Conversation) -> Script:
        texts = self._labelled(case) if self.recognise is None else self._recognised(case, self.recognise)
        return [(end_s + self.late_s, Transcript(text=text, end=end_s)) for end_s, text in texts]

    @staticmethod
    def _labelled(case: Conversation) -> Iterator[tuple[float, str]]:
        if case.words is None or case.activity is None:
            return
        words = case.words[0]
        middles_s = sorted((word.start_s + word.end_s) / 2 for word in words)
        for start_s, end_s in user_phrases(case.activity):
            first, last = (bisect.bisect(middles_s, t_s) for t_s in (start_s, end_s))
            yield end_s, spoken_text(words[max(first, last - _LAST_WORDS) : last])[-2000:]

    @staticmethod
    def _recognised(case: Conversation, recognise: Recognise) -> Iterator[tuple[float, str]]:
        if case.audio is None:
            raise InputError(f"{case.name} has no audio to recognise: leave out --recogniser")
        user = whole(case.audio)[:, 0]
        for pause, (first_s, last_s) in zip(case.pauses, turns_so_far(case), strict=True):
            yield pause.start_s, recognise(user[round(first_s * SAMPLE_RATE) : round(last_s * SAMPLE_RATE)])
