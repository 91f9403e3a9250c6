"""Results as text for other programs: JSON without NaN, and CSV that a spreadsheet will not run."""

import pandas as pd
from pydantic_core import to_json

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def json_bytes(document: object, *, indent: int | None = None) -> bytes:
    """Dataclasses, containers and numpy scalars. NaN and ±inf become null."""
    return to_json(document, indent=indent, inf_nan_mode="null", fallback=lambda scalar: scalar.item())


def csv_bytes(table: pd.DataFrame, *, header: bool = True) -> bytes:
    """Text that starts like a formula gets a leading apostrophe."""
    texts = table.select_dtypes(include=["string", "object"])
    guarded = {name: texts[name].astype(object).replace(_FORMULA, "'", regex=True) for name in texts}
    return str(table.assign(**guarded).to_csv(index=False, header=header)).encode()
