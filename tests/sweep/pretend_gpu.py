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
    from hyt_core.models.kinds.hyt import Hyperbolic
    from hyt_core.training import devices

    devices.cuda_problem = lambda: None
    Hyperbolic.train_together = lambda self, cells, corpus, runtime: pretend(cells, runtime.device)
