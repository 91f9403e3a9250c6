"""Tell from a listing alone that nothing has happened to a finished sweep's files."""

from hyt_core.store.store import Store

_TABLES = ("trials.parquet", "history.parquet", "fits.parquet")


def is_untouched(store: Store, sweep_id: str, trials: int) -> bool:
    """Tell whether the tables and the files of all its `trials` exist, and none was written after the sweep ended."""
    own = store.files.stamps(f"sweeps/{sweep_id}")
    table = store.stored_trials(sweep_id)
    if "progress.json" not in own or table is None or len(table) < trials:
        return False
    of_the_store = store.files.stamps("trials")
    stamps = [*map(own.get, _TABLES), *(of_the_store.get(f"{one}.json") for one in table["trial_id"].to_pylist())]
    ended, _ = own["progress.json"]
    return all(stamp is not None and stamp[0] <= ended for stamp in stamps)
