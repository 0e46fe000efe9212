"""The findings, for a person to read."""

import textwrap
from collections.abc import Iterator

from vap_edge.errors import printable
from vap_edge.messages import AGENT
from vap_edge.tools.doctor.examination import Findings

_WIDTH = 80


def _paragraph(label: str, text: str) -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=f"{label:<11}",
        subsequent_indent=" " * 11,
        break_on_hyphens=False,
    )


def _echo(findings: Findings) -> str:
    if findings.echo_delay_s is not None:
        delay_ms = 1000 * findings.echo_delay_s
        order = "after" if delay_ms >= 0 else "before"
        return f"the microphone hears the agent, {abs(delay_ms):.0f} ms {order} the reference"
    if findings.echo == "clean":
        return "none: the microphone does not hear the agent"
    return "unknown: " + ("the agent said too little" if AGENT in findings.roles else "there is no reference")


def _lines(findings: Findings) -> Iterator[str]:
    yield f"{findings.source}: {findings.seconds:g} s at {findings.sample_rate} Hz, levels in dBFS\n"
    yield "channel   level   noise    peak  clipped   speech  role"
    names = {index: printable(name) for name, index in findings.roles.items()}
    for index, channel in enumerate(findings.channels):
        yield (
            f"{index:>7}{channel.level_db:>8.0f}{channel.noise_db:>8.0f}{channel.peak_db:>8.1f}"
            f"{channel.clipped_percent:>8.2f}%{channel.speech_s:>7.1f} s  {names.get(index, '-')}"
        )
    yield ""
    agent = findings.roles.get(AGENT)
    yield _paragraph(
        "Reference", "no channel looks like the playback" if agent is None else f"channel {agent}"
    )
    yield _paragraph("Echo", _echo(findings))
    yield _paragraph("Barge-in", f"{'on' if findings.barge_in else 'off'}: {findings.barge_in_reason}")
    yield _paragraph(
        "Deadline",
        f"{'met' if findings.meets_deadline else 'missed'}: {findings.model} on {findings.backend} takes "
        f"{findings.step_p99_ms:g} ms (p99) of each {findings.hop_ms:g} ms hop",
    )
    yield ""
    for problem in findings.problems[1:]:
        yield _paragraph("Later", problem)
    if findings.problems:
        yield _paragraph("Fix next", findings.problems[0])
    else:
        yield "# This config works."
        yield findings.config


def describe(findings: Findings) -> str:
    return "\n".join(_lines(findings)).rstrip()
