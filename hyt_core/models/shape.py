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
