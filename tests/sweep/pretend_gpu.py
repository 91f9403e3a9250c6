"""A hook for Ray's workers, which makes them believe in their GPU and only sleep in place of training."""

import os
import time


def pretend(cells, device):
    from tests.filling import by_a_known_law

    time.sleep(len(cells) * (0.1 if device == "cuda" else 0.2))
    results = [by_a_known_law(cell) for cell in cells]
    for result in results:
        result.device, result.versions = device, f"process {os.getpid()}"
    return results


def install():
    from hyt_core.training import cohorts, devices, trial

    devices.cuda_problem = lambda: None
    cohorts.run_cohorts = lambda cells, corpus, device, **_: pretend(cells, device)
    trial.run_trial = lambda cell, corpus, device, **_: pretend([cell], device)[0]
