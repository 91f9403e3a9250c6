"""Joint laws in a model's size and its amount of data."""
