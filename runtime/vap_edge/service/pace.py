"""Noticing that the service does not keep up with its audio. One gap is an accident, and more are a fault."""

from vap_edge.sources.ring import Loss, Problem

_TOO_SLOW = "stop other programs, raise `threads` or service.realtime_priority, or use a smaller model"
_OVERRUNS = "check its cable and the machine's load, or set service.realtime_priority"
_SAME_GAP_S, _SERIES_S = 0.5, 30.0
_OUTRUN_GAPS, _ANY_GAPS = 2, 3
_LATE_S, _PROMPT_S, _LATE_FOR_S = 0.5, 0.25, 3.0
_CALM_S = 5.0


class PaceWatch:
    """Times are stream seconds. `problem` stands until the audio has been whole and prompt for a while."""

    def __init__(self) -> None:
        self.problem: Problem | None = None
        self._gap_t = self._calm_t = 0.0
        self._late_since: float | None = None
        self._end_series()

    def _end_series(self) -> None:
        self._gaps = self._outrun_gaps = 0
        self._lost_s = self._first_t = 0.0

    def lose(self, t: float, loss: Loss, explained: bool) -> None:
        """A gap has ended at `t`. It is `explained` if it is part of another fault."""
        since_s, self._late_since = t - self._gap_t, None
        if explained or since_s > _SERIES_S:
            self._end_series()
        if explained:
            return
        if not self._gaps:
            self._first_t, since_s = t - loss.seconds, 0.0
        self._lost_s += loss.seconds
        if self._gaps and since_s < _SAME_GAP_S:
            return
        self._gap_t, self._calm_t = t, t + max(_CALM_S, 1.5 * (since_s - loss.seconds))
        self._gaps += 1
        self._outrun_gaps += loss.outrun
        lost = f"{self._lost_s:.1f} s of the last {t - self._first_t:.1f} s of audio were lost"
        if self._outrun_gaps >= _OUTRUN_GAPS:
            self._open("too_slow", f"the model can't keep up, and {lost}: {_TOO_SLOW}")
        elif self._gaps >= _ANY_GAPS:
            self._open("device_overruns", f"the device keeps overrunning, and {lost}: {_OVERRUNS}")

    def hear(self, t: float, lag_s: float) -> None:
        """The audio up to `t` has been decided on, `lag_s` after it was captured."""
        if lag_s < _LATE_S:
            self._late_since = None
        elif self._late_since is None:
            self._late_since = t
        elif t - self._late_since >= _LATE_FOR_S:
            self._open(
                "too_slow", f"the model can't keep up, and decisions are {lag_s:.1f} s late: {_TOO_SLOW}"
            )
        if lag_s > _PROMPT_S:
            self._calm_t = max(self._calm_t, t + _CALM_S)
        elif self.problem and t >= self._calm_t:
            self.problem = None
            self._end_series()

    def _open(self, code: str, detail: str) -> None:
        if self.problem is None or self.problem.code not in (code, "too_slow"):
            self.problem = Problem(code, detail)
