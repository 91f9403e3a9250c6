"""The sizes that a task requires of a model."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What a task feeds a model and expects back."""

    vocab_size: int  # 0 when inputs are real vectors
    input_dim: int  # 0 when inputs are token ids
    max_length: int
    outputs: int  # width of the linear read-out; 0 for none
    pooled: bool  # one prediction a sequence, from the mean over its tokens
    categorical: bool = False  # the outputs are logits
    causal: bool = False  # a position may not see later ones
    pairwise: bool = False  # a row is two nodes, each encoded alone, and the prediction is their distance
    ranks: bool = False  # a row may have further nodes, and the outputs are the first one's distances to the others

    @property
    def predicts_tokens(self) -> bool:
        return self.categorical and not self.pooled
