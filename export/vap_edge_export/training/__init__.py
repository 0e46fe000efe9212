"""Training our own models, from corpora to a bundle."""
