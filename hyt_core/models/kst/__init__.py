"""The Kolmogorov-Arnold transformer of Jiao, Lai, Wang and Yan (arXiv 2504.13558).

The architecture and the activations are the paper's. The formulas, constants and sizes are a reconstruction, checked
numerically; `docs/kst.md` gives them.
"""

from hyt_core.models.kst.construction import construct
from hyt_core.models.kst.network import Network

__all__ = ["Network", "construct"]
