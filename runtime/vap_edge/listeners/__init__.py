"""What the sound means: `Heard` in, and out a `frame` or `group` with the decider's `Evidence`."""
