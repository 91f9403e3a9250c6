"""HyT: its `definition` in plain torch, and its two fast engines, `compiled` for a CPU and `cohort` for a GPU."""

from hyt_core.models.hyt.definition import Block, HyT, normalisation, sinusoids

__all__ = ["Block", "HyT", "normalisation", "sinusoids"]
