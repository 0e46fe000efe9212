"""Who is audible: channels, rate, blocks, the agent's voice by any route, echo, and what to ignore."""
