"""Labelled conversations, for scoring and training."""
