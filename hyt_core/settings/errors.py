"""The exception for input that the user can correct, and helpers for its messages."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. `field` is the setting, argument or column at fault, where there is a single one."""

    def __init__(self, reason: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {reason}" if field else reason)
        self.reason = reason
        self.field = field


class NeedsNewerRelease(InputError):
    """Something stored is whole, but holds a key or a value that this release does not know."""

    def __init__(self, what: str) -> None:
        super().__init__(f"it needs a newer release of hyt-sweeps, because this one does not know {what}")


def quoted(value: object, limit: int = 60) -> str:
    """Return a user's value for a message: escaped, and short."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def suggest(wrong: object, valid: Iterable[str]) -> str:
    """Offer the nearest valid name, or list them all when none is near."""
    names = list(valid)
    text = str(wrong)[:100].lower()
    nearest = difflib.get_close_matches("cuda" if text == "gpu" and "cuda" in names else text, names, n=1, cutoff=0.5)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names[:40])}"
