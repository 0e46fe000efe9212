"""`vap-edge transcribe`: the user's audio goes to a Wyoming recogniser, and its words to the service."""
