"""HyT's model and engines by themselves, for tests and benchmarks. It imports on a bare GPU image."""

from hyt_core.models.hyt import cohorts
from hyt_core.models.kind import Runtime
from hyt_core.models.registry import MODELS, model_kind

HYT = MODELS.named("hyt")


def build_engine(name, model, task, settings, device="cpu"):
    return model_kind(settings).build_engine(name, model, task, settings, device)


def build_model(cell, task):
    return model_kind(cell.settings).build_model(cell, task)


def run_cohorts(cells, corpus, device="cpu"):
    return cohorts.run_cohorts(HYT, cells, corpus, Runtime(device=device))
