"""The `vap-edge` command. A subcommand's module imports what is slow to load only when it runs."""
