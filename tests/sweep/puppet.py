"""A custom model that a test steers through files in `$PUPPET`, and that notes there each time it is built.

A trial is named `<dim>-<curvature>-<seed>`; each test takes a `model.dim` of its own. A file `<order>-<name>`, where
the name may stop after the dim, makes it `wait` for as long as the file exists, `raise`, give `nan`, or `meddle`
with torch's global state.
"""

import os
import time
from pathlib import Path

import psutil
import torch


class Puppet(torch.nn.Module):
    def __init__(self, dim, input_dim, scale):
        super().__init__()
        self.layer, self.scale = torch.nn.Linear(input_dim, dim), scale

    def forward(self, inputs, mask):
        return self.layer(inputs) * self.scale


def build(settings, curvature, *, vocab_size, input_dim, max_length):
    folder, name = Path(os.environ["PUPPET"]), f"{settings.dim}-{curvature:g}-{torch.initial_seed()}"

    def told(order):
        return any((folder / f"{order}-{who}").exists() for who in (name, settings.dim))

    with (folder / f"built-{settings.dim}").open("a") as notes:
        notes.write(f"{name} {os.getpid()} {psutil.Process().memory_info().rss}\n")
    while told("wait"):
        time.sleep(0.05)
    if told("meddle"):
        torch.set_autocast_enabled("cpu", True)
        torch.autograd.set_detect_anomaly(True)
    if told("raise"):
        raise RuntimeError("told to raise")
    return Puppet(settings.dim, input_dim, torch.nan if told("nan") else 1 + curvature)
