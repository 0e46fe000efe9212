"""The service's `status`, as ROS's diagnostics put it."""

import json
from typing import Literal, NamedTuple

from vap_edge.messages import Status

# Decisions go on through every other fault.
_DEAFENING = {"device_lost", "device_busy", "device_stalled", "bad_audio", "backend_failed"}
_NOT_HEALTH = {"type", "seq", "captured"}


class Health(NamedTuple):
    level: Literal["OK", "WARN", "ERROR", "STALE"]
    summary: str
    status: Status | None = None

    @classmethod
    def of(cls, status: Status) -> "Health":
        if not status.faults:
            return cls("OK", "listening", status)
        level: Literal["WARN", "ERROR"] = "WARN" if _DEAFENING.isdisjoint(status.faults) else "ERROR"
        return cls(level, f"fault: {', '.join(status.faults)}", status)

    def values(self) -> dict[str, str]:
        """The status's fields: text as it is, and the rest as JSON."""
        fields = vars(self.status) if self.status else {}
        return {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in fields.items()
            if name not in _NOT_HEALTH
        }
