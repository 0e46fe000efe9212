"""A progress bar for a long replay, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vap_edge.tape.replay import Replay, Step

_BAR = "{percentage:3.0f}%|{bar}| {remaining} left"


def steps_with_progress(
    replay: "Replay", prints: Callable[["Step"], object] = lambda _: False
) -> Iterator["Step"]:
    """The bar makes way for a step that `prints`. A pipe, which has no known end, gets none."""
    if not sys.stderr.isatty() or replay.share_done is None:
        yield from replay.steps()
        return
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format=_BAR, delay=1, leave=False, miniters=0) as bar:
        drawn = False
        for step in replay.steps():
            in_the_way = drawn and sys.stdout.isatty() and prints(step)
            if in_the_way:
                bar.clear()
            yield step
            if in_the_way:
                bar.refresh()
            drawn = bar.update((replay.share_done or 0) - bar.n) or drawn
