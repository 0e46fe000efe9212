"""The TensorRT target. All but `operators` and `padding` runs on the board, with the base install."""
