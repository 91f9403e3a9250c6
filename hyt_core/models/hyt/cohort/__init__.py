"""The cohort engine: many cells as one batched model, for a GPU. Its hot operations are the Triton `kernels`."""
