"""Read a user's own table of learning curves."""
