"""Queue sweeps in the store, and drive each one until its cells are trained."""
