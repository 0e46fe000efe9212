"""When a silence ends the user's turn. The decider applies this rule, and `vap-bench tune` sweeps it."""

from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

Numbers = TypeVar("Numbers", float, NDArray[Any])

# A duration that is meant to be a whole number of hops must not cost one more.
_ROUNDING_S = 1e-8


class TakeRule(Generic[Numbers]):
    """The turn is taken at the first hop for which either method is true.

    The settings are those of the same names. They and the arguments may be arrays that broadcast together.
    """

    def __init__(self, min_silence_s: Numbers, take_threshold: Numbers, timeout_s: Numbers) -> None:
        self._min_silence_s: Numbers = min_silence_s - _ROUNDING_S
        self._take_threshold: Numbers = take_threshold
        self._timeout_s: Numbers = timeout_s - _ROUNDING_S

    def by_model(self, silence_s: Numbers, shift: Numbers) -> Any:
        return (silence_s >= self._min_silence_s) & (shift >= self._take_threshold)

    def by_timeout(self, silence_s: Numbers) -> Any:
        return silence_s >= self._timeout_s
