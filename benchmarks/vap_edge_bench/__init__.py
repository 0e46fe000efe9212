"""Measures the latency and accuracy of the runtime, alone and beside its peers."""
