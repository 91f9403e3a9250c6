"""What torch can do with this machine's GPU, and what its errors mean."""

import warnings

import torch

_OUT_OF_MEMORY = ("out of memory", "_STATUS_ALLOC_FAILED", "can't allocate memory")


def cuda_problem() -> str | None:
    """Say why torch cannot run on a GPU here, or return None if it can."""
    if torch.version.cuda is None and torch.version.hip is None:
        return f"torch {torch.__version__} was built without CUDA"
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.ones(1, device="cuda").add_(1).item()  # an unsupported card fails only when a kernel runs
        except Exception as error:
            return f"torch {torch.__version__} says {describe(error)}"
    return None


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether a smaller cohort could help. cuBLAS and Triton report a lack of memory as a plain RuntimeError."""
    worded = isinstance(error, RuntimeError) and any(words in str(error) for words in _OUT_OF_MEMORY)
    return worded or isinstance(error, torch.OutOfMemoryError | MemoryError)


def cuda_context_is_dead() -> bool:
    """Tell whether an earlier error, such as an illegal access, makes every later CUDA call of this process fail."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def describe(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line[:300]}"
