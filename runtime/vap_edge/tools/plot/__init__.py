"""Pictures. Drawing needs the `plot` extra."""
