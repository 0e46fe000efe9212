"""`vap-edge monitor`: a running service, live in a terminal."""
