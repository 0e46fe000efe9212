"""How long a site's visitors pause, from pauses of which many were cut short.

Once the agent speaks, a pause is censored: the visitor may have finished, or been about to go on and given
up. So a model is fitted, by maximum likelihood. A pause is mid-turn with a chance that follows its first
shift. If so, it has a log-logistic length, and its end is seen only if it comes while the pause is watched.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vap_edge.turns.pauses import LONGEST_PAUSE_S, WatchedPause

Array = NDArray[np.float64]

# Each group of parameters is searched together, and the groups in turn.
_SEARCHES = (
    {"median_s": np.geomspace(0.1, 2, 31), "steepness": np.geomspace(1.5, 8, 15)},
    {"offset": np.linspace(-4, 3, 29), "slope": np.linspace(0, 2, 9)},
)
_ROUNDS = 4
# The share of visitors who go on over an agent that has cut them short. The pauses can't tell it.
_PERSISTENT = 0.9


def log_odds(chances: Array) -> Array:
    chances = chances.clip(1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))


def _haste(pauses: Sequence[WatchedPause]) -> float:
    """How often the agent cut into a mid-turn pause, as a share of how often a plain timer would have.

    A silence that a careful agent has chosen to fill, as a person would, seldom hides a mid-turn pause.
    """
    starts_s = np.sort([math.inf if p.agent_s is None else p.agent_s for p in pauses if not p.is_mid_turn])
    lengths_s = [pause.went_on_s for pause in pauses if pause.went_on_s is not None]
    by_timer = np.searchsorted(starts_s, lengths_s).sum() / len(starts_s)
    cut_into = sum(
        p.went_on_s is not None and p.agent_s is not None and p.agent_s < p.went_on_s for p in pauses
    )
    return min(float((cut_into + 1) / (by_timer + 1)), 1.0)


class _Fit(NamedTuple):
    """Numbers, or columns of them to try."""

    median_s: Any = 0.4
    steepness: Any = 2.0
    offset: Any = 0.0
    slope: Any = 1.0


class Lengths:
    """Only pauses of more than `least_s` are counted."""

    def __init__(self, pauses: Sequence[WatchedPause], hop_s: float, least_s: float) -> None:
        self._hop_s, self._least_s = hop_s, least_s
        rows = [(p.is_mid_turn, p.went_on_s or p.watched_s, p.silent_s, p.shift[0]) for p in pauses]
        mid_turn, self._watched_s, self._silent_s, shift = np.array(rows, float).T
        self._mid_turn, self._score = mid_turn > 0, log_odds(shift)
        self._haste = np.where([pause.agent_s is None for pause in pauses], 1, _haste(pauses))
        self._fit = _Fit()
        for search in _SEARCHES * _ROUNDS:
            tried = dict(
                zip(search, (axis.reshape(-1, 1) for axis in np.meshgrid(*search.values())), strict=True)
            )
            best = self._log_likelihood(self._fit._replace(**tried)).argmax()
            self._fit = self._fit._replace(**{name: column[best, 0] for name, column in tried.items()})

    def _outlasts(self, fit: _Fit, seconds: Array) -> Array:
        """Among the lengths that a mid-turn pause can have."""
        least, lasting, longest = (
            1 / (1 + (np.clip(each, self._least_s, LONGEST_PAUSE_S) / fit.median_s) ** fit.steepness)
            for each in (0, seconds, LONGEST_PAUSE_S)
        )
        return (lasting - longest) / (least - longest)

    def _prior(self, fit: _Fit) -> Array:
        return 1 / (1 + np.exp(fit.slope * self._score - fit.offset))

    def _unseen(self, fit: _Fit, after_s: Array) -> Array:
        """The chance that a mid-turn pause outlasts `after_s`, and that the visitor is not seen to go on."""
        cut_short, unwatched = (
            self._outlasts(fit, np.maximum(after_s, seconds)) for seconds in (self._silent_s, self._watched_s)
        )
        return self._haste * (unwatched + (1 - _PERSISTENT) * (cut_short - unwatched))

    def _not_going_on(self, fit: _Fit) -> Array:
        return 1 - self._prior(fit) * (1 - self._unseen(fit, np.zeros(1)))

    def _log_likelihood(self, fit: _Fit) -> Array:
        in_hop = self._outlasts(fit, self._watched_s - self._hop_s) - self._outlasts(fit, self._watched_s)
        going_on = self._prior(fit) * in_hop
        chances = np.where(self._mid_turn, going_on, self._not_going_on(fit))
        return np.log(chances + 1e-9).sum(axis=1)

    def cut_off_by(self, seconds: Array) -> Array:
        """[times, pauses]: the chance that each is mid-turn, and that speaking then would cut it off.

        It is the mean of two estimates. One takes each pause's own length, and is noisy. The other gives each
        the site's lengths, and overlooks that the long ones may sound more finished.
        """
        fit, times = self._fit, seconds[:, None]
        own = np.where(self._mid_turn, times < self._watched_s - 1e-6, self._hidden(times))
        return (own + self.mid_turn_chances() * self._outlasts(fit, times)) / 2

    def _hidden(self, after_s: Array) -> Array:
        """Where the visitor did not go on: the chance that they would have, after this time."""
        return self._prior(self._fit) * self._unseen(self._fit, after_s) / self._not_going_on(self._fit)

    def mid_turn_chances(self) -> Array:
        return np.where(self._mid_turn, 1, self._hidden(np.zeros(1)))
