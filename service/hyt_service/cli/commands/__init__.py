"""The `hyt` commands. Each module has `add_commands`, which registers flags and handlers."""
