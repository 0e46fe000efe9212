"""The long checks of life in a lobby: echo, crowds of clients, and faults."""
