# Checks for the platforms that we deploy to.
