"""A user's own code, as factories and functions have it: how it is found, hashed, stored, loaded and called."""
