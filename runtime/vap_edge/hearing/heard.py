"""What hearing hands to a listener."""

from typing import NamedTuple

from vap_edge.audio.samples import Samples
from vap_edge.messages import Fault, Recovered


class Heard(NamedTuple):
    """One of the model's blocks."""

    t: float
    """Stream time at its end."""
    audio: Samples
    """[microphones + 1, n] at the model's rate, less any echo, with the agent last. It is reused."""
    ignored: tuple[bool, ...]
    """For each microphone: any voice in it is cross-talk or echo, and counts as silence."""
    agent_flag: bool = False
    """A client says that the agent is speaking, and no streamed audio says otherwise."""
    agent_audible: bool = False
    """The agent's own audio is as loud as a voice."""
    unreferenced: bool = False
    """The agent is speaking, and nothing can tell its echo from the user."""
    maybe_echo: bool = False
    """The microphones' sound may yet prove to be the agent's echo."""
    missed_echo_s: float = 0.0
    """A leak has just been found, and this much of its echo had already got through."""
    notices: tuple[Fault | Recovered, ...] = ()
    """What clients must be told of the hearing itself."""
