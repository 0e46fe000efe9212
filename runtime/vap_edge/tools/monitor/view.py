"""The monitor's screen, at any size. What matters least comes last, and is the first to be cut."""

from collections.abc import Iterator

from rich.text import Text

from vap_edge.messages import AGENT, Fault, Frame, Gap, Group, Recovered, TakeTurn, TimedMessage
from vap_edge.tools.monitor.state import State

_FLOOR_DB = -70
_USER, _AGENT = "cyan", "yellow"
_EVENT_STYLES = {"take_turn": "bold green", "yield_turn": "bold red", "fault": "bold red", "duck": "yellow"}
_LABEL, _VALUE, _WIDEST_BAR = 13, 10, 60
_EVENT_ROWS = 3
"""Kept for decisions even on a small screen."""


def _text(words: str, style: str = "") -> Text:
    """Names and details come from clients and devices, and must not drive the terminal."""
    return Text("".join(c if c.isprintable() else "?" for c in words), style)


def _detail(event: TimedMessage) -> str:
    if isinstance(event, TakeTurn):
        return event.reason
    if isinstance(event, Gap):
        return f"{event.lost_s:.2f} s lost"
    return event.code if isinstance(event, Fault | Recovered) else ""


class View:
    def __init__(self, state: State, width: int, ascii_only: bool) -> None:
        self._state = state
        self._cells = max(min(width - _LABEL - _VALUE, _WIDEST_BAR), 1)
        self._full, self._empty = "#." if ascii_only else "■·"

    def _bar(self, label: str, share: float, value: str, style: str) -> Text:
        filled = round(min(max(share, 0), 1) * self._cells)
        return Text.assemble(
            _text(f"{label[: _LABEL - 1]:<{_LABEL}}"),
            (self._full * filled, style),
            (self._empty * (self._cells - filled), "bright_black"),
            f" {value}",
        )

    def _chance(self, label: str, chance: float, style: str) -> Text:
        return self._bar(label, chance, f"{chance:4.0%}", style)

    def _level(self, label: str, level_db: float, style: str) -> Text:
        return self._bar(label, 1 - level_db / _FLOOR_DB, f"{level_db:4.0f} dB", style)

    def _header(self, answering: bool) -> Iterator[Text]:
        state = self._state
        latest = state.status or state.hello
        if not (state.connected and latest):
            yield _text(state.refusal or "The service has gone. Waiting for it...", "bold red")
            return
        turn = _text(f" {latest.state.upper()} ", "bold reverse")
        clock = f", {state.status.t:.0f} s" if state.status else ""
        yield Text.assemble(turn, _text(f" {latest.model} on {latest.backend}{clock}"))
        if not answering:
            yield _text("The service is not answering.", "bold red")
        if state.status and not state.status.present:
            yield _text("A client says that nobody is there.", "yellow")
        for code, detail in state.faults.items():
            yield _text(f"FAULT {code} {detail}", "bold red")

    def _forecast(self) -> Iterator[Text]:
        forecast = self._state.forecast
        if isinstance(forecast, Group):
            for name, chances in forecast.p_speaking.items():
                mark = "*" if name in forecast.speaking else " "
                yield self._chance(f"{mark} {name}", chances[-1], _AGENT if name == AGENT else _USER)
            yield _text(f"* speaks now; bars: in {forecast.horizons_s[-1]:g} s", "dim")
        elif isinstance(forecast, Frame):
            yield self._chance("user voice", forecast.vad[0], _USER)
            yield self._chance("agent voice", forecast.vad[1], _AGENT)
            for label, pair in (("next 0.6 s", forecast.p_now), ("then to 2 s", forecast.p_future)):
                if pair:
                    name, style = ("user", _USER) if pair[0] > pair[1] else (AGENT, _AGENT)
                    yield self._bar(label, max(pair), f"{name} {min(max(pair), 0.99):.0%}", style)
            if forecast.p_active_now is not None:
                yield self._chance("user goes on", forecast.p_active_now, _USER)

    def _health(self) -> Iterator[Text]:
        status = self._state.status
        if latencies := sorted(self._state.latencies_s):
            median, worst = 1000 * latencies[len(latencies) // 2], 1000 * latencies[-1]
            yield _text(f"{'latency':<{_LABEL}}{median:.1f} ms, worst {worst:.1f}")
        if status:
            rate = "" if status.cut_off_rate is None else f" ({status.cut_off_rate:.0%})"
            wait = "" if status.mean_wait_s is None else f"; mean wait {status.mean_wait_s:.2f} s"
            yield _text(f"{'cut off':<{_LABEL}}{status.cut_offs} of {status.pauses} pauses{rate}{wait}")
            delay = "" if status.echo_delay_s is None else f" at {1000 * status.echo_delay_s:.0f} ms"
            barge_in = "on" if status.barge_in else "off"
            yield _text(f"{'barge-in':<{_LABEL}}{barge_in}; echo {status.echo}{delay}")
            yield _text(f"{'audio lost':<{_LABEL}}{status.lost_s:.1f} s in {status.gaps} gap(s)")
            if ignored := [f"{s:.0f} s {reason}" for reason, s in status.ignored_s.items() if s]:
                yield _text(f"{'ignored':<{_LABEL}}{', '.join(ignored)}")
            if len(status.channel_levels_db) > 2:
                for index, level_db in enumerate(status.channel_levels_db):
                    yield self._level(f"channel {index}", level_db, "green")

    def screen(self, height: int, answering: bool) -> Text:
        state = self._state
        rows = list(self._header(answering))
        if state.status and state.forecast and answering:
            user_db, agent_db = state.status.levels_db
            rows += [self._level("microphone", user_db, _USER), self._level("agent", agent_db, _AGENT)]
        if answering:
            rows += [*self._forecast(), *self._health()]
        rows = rows[: max(height - 1 - _EVENT_ROWS, (height + 1) // 2)]
        rows.append(_text("Decisions, newest first (q quits)", "bold underline"))
        for event in list(state.events)[: max(height - len(rows), 0)]:
            words = f"{event.t:9.2f} s  {event.type:<12}{_detail(event)}"
            rows.append(_text(words, _EVENT_STYLES.get(event.type, "")))
        return Text("\n", no_wrap=True, overflow="crop").join(rows[:height])
