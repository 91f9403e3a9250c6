"""Say in a line how far each of a sweep's long trials has come."""

from tqdm import tqdm

from hyt_core.analysis.formatting import as_count
from hyt_core.store.records import RunningTrial, Status


def running_lines(status: Status) -> list[str]:
    return [f"{_cell(trial)}: {', '.join(_facts(trial)) or 'running'}" for trial in status.running]


def _cell(trial: RunningTrial) -> str:
    arm = f"{trial.arm}, " if trial.arm else ""
    return f"{arm}c = {trial.curvature:g}, t = {as_count(trial.tokens)}, seed {trial.seed}"


def _facts(trial: RunningTrial) -> list[str]:
    facts = []
    if trial.step is not None:
        facts.append(f"step {trial.step:,}" + (f" of {trial.steps:,}" if trial.steps else ""))
    if trial.seconds_left is not None:
        facts.append(f"about {tqdm.format_interval(trial.seconds_left)} left")
    for part in ("train_", "validation_", "test_"):
        facts += [f"{name} {score:.4g}" for name, score in trial.scores.items() if name.startswith(part)][:1]
    return facts
