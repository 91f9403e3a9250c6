"""Today's standard transformer, and the same on the hyperboloid."""
