"""Results and sweep records, in a folder or on S3. Needs neither torch nor Ray."""

from hyt_core.store.files import StoreError
from hyt_core.store.store import NoSuchSweep, Store

__all__ = ["NoSuchSweep", "Store", "StoreError"]
