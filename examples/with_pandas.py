"""A sweep from Python, and its results in pandas. Run it from the repository's root; it takes about half a minute."""

import pandas as pd

from hyt_core import load_sweep, run_sweep

sweep = run_sweep("examples/known_rate.yaml")  # or a dict; a second call trains nothing
print(sweep.trials.groupby("tokens").excess_rmse.agg(["mean", "std"]))

fits = sweep.fit("excess_rmse")
print(fits[["exponent", "exponent_low", "exponent_high", "minimax_exponent"]])

# Later, and without Ray: by its id, or with pandas alone.
figure = load_sweep(sweep.id).plot()
trials = pd.read_parquet(sweep.status.results)
print(f"{len(trials)} trials in {sweep.status.results}")
