"""The multi-party model: the paper's experiments, and what group mode costs."""
