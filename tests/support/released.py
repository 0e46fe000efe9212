"""Files made by release 0.1.0. They are never edited or made again: see tests/released/README.md."""

from pathlib import Path

RELEASED = Path(__file__).parents[1] / "released/0.1.0"
FROZEN_LITE = RELEASED / "bundle"
"""That release's `lite`, for tests that need a real model and must not move when `lite` is retrained."""
