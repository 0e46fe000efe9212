"""Keeping the agent's own voice out of the user's channel. docs/audio.md describes the stages."""
