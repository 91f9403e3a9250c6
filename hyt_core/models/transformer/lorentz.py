"""The block of the Lorentz transformer, after Hypformer (Yang et al. 2024) and HELM (He et al. 2025).

Every vector holds the space coordinates of a point on the hyperboloid. The linear maps, RMSNorm, SwiGLU and rotary
positions act on those as in `standard.py`. Two steps differ:

- attention scores by the squared Lorentz distance, and averages by the Lorentz centroid
- a residual is a centroid too, with a learned weight on the branch

No weight is drawn differently, so a seed gives every curvature, and the standard transformer, the same start.
"""

import torch
from torch import Tensor, nn

from hyt_core.geometry import lorentz
from hyt_core.models.transformer.standard import Block
from hyt_core.settings import ModelSettings


class LorentzBlock(Block):
    def __init__(self, settings: ModelSettings, causal: bool) -> None:
        super().__init__(settings, causal)
        self.log_branch_weights = nn.Parameter(torch.zeros(2))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor | None, c: float | Tensor) -> Tensor:
        with torch.autocast(q.device.type, enabled=False):  # the heights would cancel in bfloat16
            return lorentz.attention(q, k, v, c, keys=keys, causal=self.causal)

    def add(self, x: Tensor, update: Tensor, branch: int, c: float | Tensor) -> Tensor:
        return lorentz.residual(x, update.to(x.dtype), self.log_branch_weights[branch].exp(), c)
