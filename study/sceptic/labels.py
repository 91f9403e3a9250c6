"""A flat rival on `classify`: a bag of word embeddings, as in fastText, with word dropout and feature dropout.

It has no attention, no positions and no hidden layer. With the task's read-out it is a linear classifier of rank
`model.dim` on token counts.
"""

import torch
from torch import Tensor, nn

from hyt_core.settings import ModelSettings

INIT_NORM = 0.01  # of an embedding, so that a token never seen in training adds almost nothing


class BagOfEmbeddings(nn.Module):
    """Sums a text's embeddings and divides by the root of their number.

    Every position gets that one vector, so the task's mean pooling leaves it as it is.
    """

    def __init__(self, vocab_size: int, dim: int, dropout: float, word_dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, dim)
        nn.init.normal_(self.embedding.weight, std=INIT_NORM / dim**0.5)
        self.dropout = nn.Dropout(dropout)
        self.word_dropout = word_dropout

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        kept = mask  # [B, L]
        if self.training:
            kept = mask & (torch.rand(mask.shape, device=mask.device) >= self.word_dropout)
        total = (self.embedding(inputs) * kept[..., None]).sum(1)  # [B, dim]
        text: Tensor = self.dropout(total / kept.sum(1, keepdim=True).clamp(min=1).sqrt())
        return text[:, None].expand(-1, inputs.shape[1], -1)  # [B, L, dim]


def build(
    settings: ModelSettings,
    curvature: float,
    *,
    vocab_size: int,
    input_dim: int,
    max_length: int,
    dropout: float = 0.3,
    word_dropout: float = 0.2,
) -> BagOfEmbeddings:
    """Build the bag at width `model.dim`. It is Euclidean whatever the curvature."""
    return BagOfEmbeddings(vocab_size, settings.dim, dropout, word_dropout)
