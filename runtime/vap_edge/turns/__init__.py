"""Evidence in, events out. Nothing here has a clock, I/O or a thread."""
