"""Fine-tuning on one site's recordings, with no other data. `run` is its outline."""
