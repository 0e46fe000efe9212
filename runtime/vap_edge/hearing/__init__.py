"""Who is audible: channels, rate, blocks, the agent's voice and its echo."""
