"""What clients have said that stands until they take it back, which one that has gone never can."""

from vap_edge.ipc.server import Reply
from vap_edge.requests import Agent, AgentAudio, Presence, Request, Reset


class Standing:
    """A client is known by its way to reply."""

    def __init__(self) -> None:
        self._speaker: Reply | None = None  # on whose word the agent is speaking
        self._player: Reply | None = None  # who last queued audio, and has not said that it is complete
        self._sensor: Reply | None = None  # on whose word nobody is there

    def note(self, request: Request, client: Reply) -> None:
        match request:
            case Agent(speaking=True):
                self._speaker = client
            case Agent() | Reset():
                self._speaker = self._player = None
            case AgentAudio(pcm=pcm) if pcm or client == self._player:
                self._player = client if pcm else None
            case Presence(present=present):
                self._sensor = None if present else client

    def taken_back(self, client: Reply, orderly: bool) -> list[Request]:
        """What to say for a client that has gone. The audio of one that left in good order plays on."""
        requests: list[Request] = []
        if client == self._speaker or (client == self._player and not orderly):
            requests.append(Agent(speaking=False))
            if self._speaker not in (None, client):
                requests.append(Agent(speaking=True))
            self._player = None
        if client == self._sensor:
            requests.append(Presence(present=True))
        self._speaker, self._player, self._sensor = (
            None if client == each else each for each in (self._speaker, self._player, self._sensor)
        )
        return requests
