"""Whether labels' times can be seconds, and keeping a stray one from costing hours."""

import bisect
import statistics
from collections.abc import Sequence

from vap_edge.errors import InputError
from vap_edge.labels.annotations import Segment, Speakers

_MAX_HOURS = 24
_MAX_SEGMENT_S, _MAX_USUAL_SEGMENT_S = 1800, 120
_MAX_SILENCE_S = 60


def check_times(subject: str, segments: Sequence[Segment], audio_s: float | None) -> None:
    """Against the audio's length, or failing that against how people talk."""
    last_s = max((segment.end_s for segment in segments), default=0)
    lengths_s = [segment.end_s - segment.start_s for segment in segments] or [0]
    if audio_s is not None:
        problem = last_s > audio_s + 1 and f"run to {last_s:g} s, past its {audio_s:.1f} s of audio"
    elif last_s > _MAX_HOURS * 3600:
        problem = f"run to {last_s:g} s, past {_MAX_HOURS} hours"
    else:
        absurd = max(lengths_s) > _MAX_SEGMENT_S or statistics.median(lengths_s) > _MAX_USUAL_SEGMENT_S
        problem = absurd and f"have {max(lengths_s):g} s of speech without a pause"
    if problem:
        raise InputError(f"{subject} {problem}: check that the times are in seconds, not milliseconds")


def without_long_silences(speakers: Speakers) -> Speakers:
    """For labels with no audio. Each silence is cut to a minute, after which nothing more happens in it."""
    starts_s, cuts_s, end_s = [], [0.0], 0.0
    for segment in sorted(segment for segments in speakers.values() for segment in segments):
        if (excess_s := int(segment.start_s - end_s - _MAX_SILENCE_S)) > 0:
            starts_s.append(segment.start_s)
            cuts_s.append(cuts_s[-1] + excess_s)
        end_s = max(end_s, segment.end_s)

    def moved(segment: Segment) -> Segment:
        cut_s = cuts_s[bisect.bisect(starts_s, segment.start_s)]
        return Segment(segment.start_s - cut_s, segment.end_s - cut_s, segment.text)

    return {name: list(map(moved, segments)) for name, segments in speakers.items()} if starts_s else speakers
