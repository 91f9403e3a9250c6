"""The cohort engine: many cells trained as one batched model, so that a GPU has enough to do."""
