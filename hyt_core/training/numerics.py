"""The constants and versions that fix a trial's numbers."""

from importlib import metadata

BETAS, EPSILON = (0.9, 0.999), 1e-8  # torch's defaults for Adam
LAYER_NORM_EPSILON = 1e-5  # and for layer norm
CLIP_EPSILON = 1e-6  # and what its clipping adds to a gradient's norm

# Part of every trial's and sweep's id. Raise it when the same settings and data would give different numbers.
NUMERICS_VERSION = 1


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
