"""All that a listener can tell the decider."""

from typing import NamedTuple

from vap_edge.config.decisions import DecisionSettings
from vap_edge.messages import TimedMessage
from vap_edge.turns.take_turn import TakeRule


class Evidence(NamedTuple):
    """One hop. In a group, the user is everybody but the agent."""

    t: float
    user_voice: float
    agent_voice: float
    """The chance that each is speaking."""
    shift: float | None = None
    """The chance that the user has handed over the floor, or None where the listener can't say."""
    user_backchannel: float = 0.0
    """The chance that what the user has started to say is only a backchannel."""
    agent_backchannel: float | None = None
    """The chance that a person in the agent's place would give a backchannel now."""
    agent_flag: bool = False
    """The agent's own word that it is speaking."""
    muted: bool = False
    """The user could not be heard, so this hop is no silence."""
    maybe_echo: bool = False
    """The user's voice may yet prove to be the agent's echo, so no overlap is judged long."""
    background: bool = False
    """The user's voice is much fainter than the visitor's, so it counts as silence."""
    faint: bool = False
    """It may yet prove to be that, so it does not make us sure that the user has spoken."""
    lost: bool = False
    """Nobody knows whether the user has finished, so whatever is open is withdrawn."""
    take_rule: TakeRule[float] | None = None
    """In place of the settings' own, where the words or the question call for another wait."""


class Words(NamedTuple):
    """A transcript that came at `t`, and what it would mean if the user said no more."""

    t: float
    text: str | None
    """None if it has no words."""
    end: float
    """It covers the speech up to here."""
    log_odds: float | None = None
    """How much likelier it makes the turn's end, or None where it can't be read."""
    claim: bool | None = None
    """Over the agent: true for "stop", false for "mm-hm", and None where the sound must tell."""
    yes_or_no: bool = False
    digits: int = 0


class Retraction(NamedTuple):
    """The user's voice in the `echo_s` before `t` was the agent's echo."""

    t: float
    echo_s: float


class NewListener(NamedTuple):
    """From `t` on the evidence comes from another listener, so the turn state starts afresh."""

    t: float
    settings: DecisionSettings
    hop_s: float


Finding = Evidence | Words | Retraction | NewListener | TimedMessage
"""What a listener gives, in order: things for the decider, among messages of its own for clients."""
