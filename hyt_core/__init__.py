"""Sample-complexity sweeps of the hyperbolic transformer HyT.

The exports load on first use, so that `hyt_core.training` imports where Ray and pydantic are absent.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hyt_core.results.sweep import Sweep, load_sweep
    from hyt_core.settings import InputError
    from hyt_core.sweep.run import run_sweep

__all__ = ["InputError", "Sweep", "load_sweep", "run_sweep"]

_HOMES = {"InputError": "settings", "Sweep": "results.sweep", "load_sweep": "results.sweep", "run_sweep": "sweep.run"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hyt_core' has no attribute {name!r}")
    return getattr(import_module(f"hyt_core.{_HOMES[name]}"), name)
