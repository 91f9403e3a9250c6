"""Constants that fix a trial's numbers."""

BETAS, EPSILON = (0.9, 0.999), 1e-8  # torch's defaults for Adam

# Part of every trial's and sweep's id. Raise it when the same settings and data would give different numbers.
NUMERICS_VERSION = 1
