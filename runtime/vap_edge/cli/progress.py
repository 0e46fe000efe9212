"""A progress bar for a long replay, on a terminal only."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vap_edge.tape.replay import Replay, Step

_BAR = "{percentage:3.0f}%|{bar}| {remaining} left"


def steps_with_progress(replay: "Replay") -> Iterator["Step"]:
    """A pipe gets no bar: it has no known end, and may be live."""
    if not sys.stderr.isatty() or replay.share_done is None:
        yield from replay.steps()
        return
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format=_BAR, delay=1, leave=False, miniters=0) as bar:
        for step in replay.steps():
            yield step
            bar.update((replay.share_done or 0) - bar.n)
