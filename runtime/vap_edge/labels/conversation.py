"""A labelled conversation: the one type that scoring and training both read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vap_edge.labels.annotations import Segment
from vap_edge.labels.audio import SAMPLE_RATE as SAMPLE_RATE
from vap_edge.labels.audio import Audio
from vap_edge.labels.pauses import Pause

Words = tuple[list[Segment], list[Segment]]


@dataclass(frozen=True)
class Conversation:
    """The user always comes first. What a corpus does not have is None."""

    corpus: str
    """The corpus or folder that it is reported under."""
    name: str
    """Its audio file's stem, or else its name in the labels."""
    pauses: list[Pause]
    """The user's."""
    audio: Audio | None = None
    """[n, 1] or [n, 2], at `SAMPLE_RATE`."""
    activity: NDArray[np.bool_] | None = None
    """[frames, 2] on the label grid."""
    words: Words | None = None
    """Each side's, in order. Where the labels time whole phrases, a segment holds a phrase."""
