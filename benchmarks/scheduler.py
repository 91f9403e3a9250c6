"""How soon a small sweep is served, how busy the workers are, and whether the scheduler's memory stays level.

python -m benchmarks.scheduler [--trials 10000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from hyt_core import load_sweep
from tests.programs import Service
from tests.support import wait_for

WORKERS = 2
REAL = {"data": {"source": "synthetic"}, "model": {"dim": 32}, "resources": {"max_concurrent": WORKERS}}
SHORT = REAL | {"train": {"epochs": 10}, "token_counts": ["20k", "40k"]}
INSTANT = {"task": {"kind": "holder"}, "model": {"kind": "kst"}, "curvatures": [0]}
FUNCTION = "tests.models.functions:instant"


def run(service: Service, spec: dict[str, object]) -> pd.DataFrame:
    """Its trials, with `stored`: the seconds from submission until each was in the store.

    The attribute `shown` is the seconds until the service showed a result.
    """
    submitted, sweep_id = time.time(), service.submit(spec)
    wait_for(lambda: service.status(sweep_id)["trials"]["ok"])
    shown, status = time.time() - submitted, service.finish(sweep_id, 3600)
    assert (status["state"], status["trials"]["reused"]) == ("succeeded", 0), status
    trials = load_sweep(sweep_id, service.store).trials
    times = [Path(service.store, "trials", f"{name}.json").stat().st_mtime for name in trials.trial_id]
    trials.attrs["shown"] = shown
    return trials.assign(stored=np.array(times) - submitted)


def small_sweeps(service: Service, label: str, curvatures: list[int]) -> None:
    runs = [run(service, SHORT | {"curvatures": [c], "seeds": 2}) for c in curvatures]
    first, last = max(one.attrs["shown"] for one in runs), max(one.stored.max() for one in runs)
    seconds = pd.concat(runs).trial_seconds.mean()
    print(f"4 trials of {seconds:.1f} s, {label}: first shown in {first:.1f} s, last stored in {last:.1f} s", end="")
    print(f" (the worst of {len(runs)})")


def sharing(service: Service) -> None:
    small_sweeps(service, "on a cold service", [1])
    large = service.submit(SHORT | {"curvatures": [0], "seeds": 400})
    wait_for(lambda: service.status(large)["trials"]["ok"] > 10)
    small_sweeps(service, "beside a large sweep", [2, 3, 4, 5, 6])
    assert service.status(large)["state"] == "running"
    service.http.post(f"/sweeps/{large}/cancel")
    run(service, SHORT | {"curvatures": [7], "seeds": 10})  # the cancel has killed the workers
    time.sleep(15)
    small_sweeps(service, "on an idle, warm service", [8, 9, 10, 11, 12])


def utilisation(service: Service) -> None:
    """From the start of the first trial until the last is stored, so a worker that idles at the end counts as idle."""
    probe = run(service, REAL | {"train": {"epochs": 20}, "curvatures": [1], "token_counts": ["60k"], "seeds": 2})
    train = {"epochs": round(20 * 3.5 / probe.trial_seconds.mean())}
    trials = run(service, REAL | {"train": train, "curvatures": [2], "token_counts": ["60k"], "seeds": 48})
    span = trials.stored.max() - (trials.stored - trials.trial_seconds).min()
    busy = trials.trial_seconds.sum() / (WORKERS * span)
    print(f"{len(trials)} trials of {trials.trial_seconds.mean():.1f} s: {busy:.1%} of the workers' time")


def memory(service: Service, trials: int) -> None:
    """Sweeps of 1,000 trials that take next to no time, so that only Tune, the scheduler and the store count."""
    (scheduler,) = (one for one in service.descendants("scheduling.scheduler") if one.cmdline()[1] == "-m")
    for done in range(1000, trials + 1, 1000):
        stored = run(service, INSTANT | {"token_counts": list(range(done, done + 20)), "seeds": 50}).stored
        held = scheduler.memory_info().rss / 1e6
        print(f"After {done:6,d} trials the scheduler holds {held:.0f} MB; {np.ptp(stored):.0f} ms a trial", flush=True)


def functions(service: Service) -> None:
    """2,000 trials of a function that takes no time, from the POST until the sweep has ended."""
    model = {"kind": "function", "function": FUNCTION}
    spec = {"model": model, "train_sizes": list(range(1, 21)), "seeds": 100, "resources": {"max_concurrent": WORKERS}}
    started = time.perf_counter()
    trials = run(service, spec)
    whole, between = (
        (seconds / len(trials)) * 1000 for seconds in (time.perf_counter() - started, np.ptp(trials.stored))
    )
    print(
        f"{len(trials):,} trials of a function: {whole:.1f} ms each; {between:.1f} ms from the first stored to the last"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Service(folder, env={"HYT_FACTORIES": FUNCTION}) as service:
        sharing(service)
        utilisation(service)
        memory(service, arguments.trials)
        functions(service)


if __name__ == "__main__":
    main()
