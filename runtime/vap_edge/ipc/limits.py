"""The protocol's limits that both ends need to know."""

MAX_LINE_BYTES = 1 << 20
MAX_QUEUED_S = 120
"""Of `agent_audio`."""
