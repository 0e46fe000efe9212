"""A model on disk, running it, and reading its outputs."""
