"""What a lobby does to the product: scenes with a target each."""
