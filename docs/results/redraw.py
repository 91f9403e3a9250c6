"""Redraw every figure of this folder from its tables, and print the answers. It needs no Ray and no data set."""

import json
import shutil
import tempfile
from pathlib import Path

from hyt_core import load_sweep
from hyt_core.analysis.curves import Selection

HERE = Path(__file__).parent
MORE_KINDS = {"figure2": ["differences"]}

with tempfile.TemporaryDirectory() as store:
    for definition in sorted(HERE.glob("*/sweep.json")):  # each folder is a copy of a store's sweeps/<id>
        folder, sweep_id = definition.parent, json.loads(definition.read_text())["id"]
        shutil.copytree(folder, Path(store, "sweeps", sweep_id))
        sweep = load_sweep(sweep_id, store)
        sweep.plot(band="sd" if folder.name == "figure2" else "interval").savefig(folder / "plot.png", dpi=130)
        for kind in MORE_KINDS.get(folder.name, []):
            sweep.plot(kind).savefig(folder / f"{kind}.png", dpi=130)
        print(f"\n{folder.name}: {len(sweep.trials)} trials")
        print("\n".join(sweep.document(Selection(metric=sweep.headline_metric)).answer))
