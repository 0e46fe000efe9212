"""Other systems, run as black boxes on the same audio."""
