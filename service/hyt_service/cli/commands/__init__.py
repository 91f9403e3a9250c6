"""One module for each `hyt` command. Each has `add_commands`, which registers its flags and its handler."""
