"""The TensorRT target. Only `operators` needs more than the base install: the rest runs on the board."""
