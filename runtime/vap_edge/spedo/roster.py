"""Who is in the group, going by `activity` messages."""

from collections.abc import Collection

from vap_edge.requests import MAX_GROUP


class Roster:
    """People join by speaking or by being listed, and leave by a long silence or by being left off a list."""

    def __init__(self, leave_after_s: float) -> None:
        self._leave_after_s = leave_after_s
        self._listed: Collection[str] = ()
        self.speaking: Collection[str] = ()
        self.members: dict[str, float] = {}
        """When each last spoke, or else joined."""

    def update(self, speaking: Collection[str], present: Collection[str] | None, t: float) -> None:
        self.members.update(dict.fromkeys([*self.speaking, *speaking], t))
        self.speaking = speaking
        if present is not None:
            self._listed = present
            self.members = {name: self.members.get(name, t) for name in (*present, *speaking)}
        # A diarizer makes up new names without end, so the longest silent make room.
        while len(self.members) > MAX_GROUP:
            silent = (name for name in self.members if name not in speaking)
            del self.members[min(silent, key=lambda name: (name in self._listed, self.members[name], name))]

    def expire(self, t: float) -> None:
        for name, heard_s in list(self.members.items()):
            if t - heard_s > self._leave_after_s and name not in self._listed and name not in self.speaking:
                del self.members[name]
