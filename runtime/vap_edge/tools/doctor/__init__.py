"""`vap-edge doctor`: from a few seconds of audio to a config, or to the next thing to fix."""
