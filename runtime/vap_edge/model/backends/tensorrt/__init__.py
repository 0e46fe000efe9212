"""The GPU backend, on `tensorrt` and `pycuda`. Neither is imported until an engine is built or opened."""
