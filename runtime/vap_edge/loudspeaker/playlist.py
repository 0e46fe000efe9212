"""The replies that are to be played, and what the service's events do to them."""

import math

from vap_edge.loudspeaker.reply import Track
from vap_edge.messages import AboutTurn, Cancel, Duck, Hello, Message, Resume, Timed, YieldTurn


def _moment(message: Timed) -> float:
    """`captured` runs on through a restart of the service, which `t` does not."""
    return message.t if message.captured is None else message.captured


class Playlist:
    """It has no thread, clock or I/O."""

    def __init__(self, ducked_volume: float) -> None:
        self._ducked_volume = ducked_volume
        self.tracks: list[Track] = []
        self.volume = 1.0
        self._withdrawn = -math.inf  # when the user last took the floor back

    def add(self, track: Track) -> None:
        if (asked := track.answers) is not None:
            track.stopped = self._is_withdrawn(asked)
            for earlier in self.tracks:
                if not track.stopped and earlier.answers and earlier.answers.turn != asked.turn:
                    earlier.stopped = True
        self.tracks.append(track)

    def _is_withdrawn(self, asked: AboutTurn) -> bool:
        return self._withdrawn >= _moment(asked)

    def follow(self, message: Message) -> None:
        if isinstance(message, Hello):
            self.volume = self._ducked_volume if message.state == "overlap" else 1.0
        elif isinstance(message, Duck):
            self.volume = self._ducked_volume
        elif isinstance(message, Resume | YieldTurn):
            self.volume = 1.0
        if isinstance(message, Cancel | YieldTurn):
            self._withdrawn = _moment(message)
            # The agent has a connection of its own, so it may already be answering a later message.
            for track in self.tracks:
                track.stopped = track.stopped or track.answers is None or self._is_withdrawn(track.answers)

    def forget_service(self) -> None:
        """No `resume` will come from it."""
        self.volume = 1.0

    def stop(self) -> None:
        for track in self.tracks:
            track.stopped = True

    def remove_those_over(self) -> list[Track]:
        over = [track for track in self.tracks if track.over]
        self.tracks = [track for track in self.tracks if track not in over]
        return over
