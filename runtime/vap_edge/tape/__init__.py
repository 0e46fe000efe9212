"""Tapes: what `vap-edge record` writes, and `replay` and `plot` read."""
