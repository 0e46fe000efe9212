"""How fast the runtime is, and how much memory it takes."""
