"""`hyt run`: train a sweep's missing cells, and print its results."""

import argparse
import copy
import re
import signal
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyt_core.settings import InputError
from hyt_service.cli import flags
from hyt_service.cli.commands.show import exit_code, print_sweep
from hyt_service.cli.output import print_json, print_table, size, tell

if TYPE_CHECKING:
    from hyt_core.results.stored import StoredSweep
    from hyt_core.sweep.run import Watcher

Printer = Callable[["StoredSweep", argparse.Namespace], None]

_SHORTCUTS = {
    "source": "data.source",
    "task": "task.kind",
    "epochs": "train.epochs",
    "device": "resources.device",
    "name": "name",
}


def add_commands(commands: flags.Commands) -> None:
    about = "Train the missing cells of a sweep, on $RAY_ADDRESS or a local Ray, and print its fits."
    parser = commands.add_parser("run", help=about, description=about)
    parser.add_argument("spec", help="a YAML or JSON file")
    add_run_flags(parser)


def add_run_flags(parser: argparse.ArgumentParser, *, has_a_source: bool = False) -> None:
    flags.add_common(parser, run, store=True, json=True)
    parser.add_argument("--dry-run", action="store_true", help="only check the spec and estimate its cost")
    flags.add_metric(parser)
    changes = parser.add_argument_group("changes to the spec")
    for flag, key in _SHORTCUTS.items():
        if not (has_a_source and flag == "source"):
            changes.add_argument(f"--{flag}", help=key)
    changes.add_argument("--curvatures", nargs="+", metavar="C")
    sizes = changes.add_mutually_exclusive_group()
    sizes.add_argument("--token-counts", nargs="+", metavar="T", help="counts, or all")
    sizes.add_argument("--train-sizes", nargs="+", metavar="N", help="the same in examples, or in data.unit")
    changes.add_argument("--seeds", nargs="+", metavar="N", help="how many, or several to name them")
    changes.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any key, such as model.dim=16"
    )


def run(arguments: argparse.Namespace, printer: Printer = print_sweep) -> int:
    from hyt_core.analysis.sweep_metrics import names_its_scores, sweep_metrics
    from hyt_core.sweep.planning.spec.files import read_spec_file
    from hyt_core.sweep.run import plan_sweep

    given = arguments.spec
    spec = read_spec_file(Path(given)) if isinstance(given, str) else copy.deepcopy(given)
    spec = with_changes(spec, arguments)
    if arguments.metric:  # refuse a wrong one before any training, if it can be known by then
        variants = plan_sweep(spec, arguments.store)[1].definition.variants
        if not any(map(names_its_scores, variants)):
            sweep_metrics(variants).named(arguments.metric)
    return run_spec(spec, arguments, printer)


def run_spec(spec: Any, arguments: argparse.Namespace, printer: Printer, watch: "Watcher | None" = None) -> int:
    from hyt_core.results.charts.chart import Look
    from hyt_core.results.charts.drawing import render
    from hyt_core.results.charts.figures import figure
    from hyt_core.results.stored import StoredSweep
    from hyt_core.store import Store
    from hyt_core.sweep.run import follow_sweep, plan_sweep

    if arguments.dry_run:
        _print_estimate(spec, arguments)
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sweep_id = follow_sweep(*plan_sweep(spec, arguments.store), watch=watch).id
    except KeyboardInterrupt:
        tell("Interrupted. Finished trials and checkpoints are kept, and the same command carries on.")
        return 1
    sweep = StoredSweep(Store(arguments.store), sweep_id)
    printer(sweep, arguments)
    view = replace(flags.view_of(arguments, sweep), is_for_reading=True)
    sweep.store.add_file(sweep.id, "plot.png", render(figure(view, None, Look()), "png"))
    say = tell if arguments.json else print
    say(f"Plot     {sweep.store.locate(sweep.id, 'plot.png')}")
    return exit_code(sweep)


def _print_estimate(spec: Any, arguments: argparse.Namespace) -> None:
    from hyt_core.sweep.run import estimate_sweep

    flags.warn_of_unused(arguments, ["metric"], "on a dry run")
    plan = estimate_sweep(spec, arguments.store)
    if arguments.json:
        print_json(plan)
        return
    for warning in plan.warnings:
        tell(f"Warning: {warning}")
    time = "unknown, since only running a function would tell"
    if plan.estimated_seconds is not None:
        time = f"about {plan.estimated_seconds / 60:.1f} min on {plan.workers} workers"
    tuned = f" trials ({plan.candidates} candidates a cell)" if plan.candidates > 1 else ""
    cells = f"{plan.cells:,}{tuned}, of which {plan.reused:,} are in the store"
    task = plan.spec["task"]["kind"] or ("the function's own" if plan.estimated_seconds is None else "varies")
    rows = [["Sweep", plan.id], ["Task", task], ["Cells", cells]]
    if plan.estimated_seconds is not None:
        rows.append(["Steps", f"about {plan.steps:,}"])
    if plan.peak_memory_bytes:
        rows.append(["Memory", f"about {size(plan.peak_memory_bytes)} for the largest trial"])
    print_table([*rows, ["Time", time]])


def requested_changes(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the values that the flags set, by their keys in the spec."""
    from hyt_core.sweep.planning.spec.files import parse_spec_text

    changes = {key: getattr(arguments, flag, None) for flag, key in _SHORTCUTS.items()}
    for axis in ("curvatures", "token_counts", "train_sizes", "seeds"):
        values = getattr(arguments, axis)
        changes[axis] = values[0] if values and len(values) == 1 else values
    changes = {key: value for key, value in changes.items() if value is not None}
    for change in arguments.set:
        key, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"must look like KEY=VALUE, got {change!r}", "--set")
        changes[key.strip()] = parse_spec_text(text, key)
    return changes


def with_changes(spec: Any, arguments: argparse.Namespace) -> Any:
    """Write the flags' values into a spec, and return it."""
    changes = requested_changes(arguments)
    for key, value in changes.items():
        axis = re.fullmatch(r"((?:arms\..+\.)?(?:vary|tune))\.(.+)", key)  # whose own name has dots
        *parents, last = [*axis[1].split("."), axis[2]] if axis else key.split(".")
        place = spec
        for parent in parents:
            if isinstance(place, dict):
                place[parent] = place.get(parent) or {}
                place = place[parent]
        if not isinstance(place, dict):
            raise InputError("cannot be set, because what should hold it is not a mapping", key)
        place[last] = value
    for key, other in (("token_counts", "train_sizes"), ("train_sizes", "token_counts")):
        if key in changes and other not in changes:
            spec.pop(other, None)
    _warn_of_overridden(spec, changes)
    return spec


def _warn_of_overridden(spec: Any, changed: Iterable[str]) -> None:
    """Warn of a flag whose setting the spec overrides."""
    for key in changed:
        for section in ("vary", "tune"):
            if isinstance(spec.get(section), dict) and key in spec[section]:
                tell(f"Warning: setting {key} has no effect, since the spec has it under {section}.")
