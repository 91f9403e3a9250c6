"""`hyt demo`: run a built-in study, and say in a few plain sentences what it found."""

import argparse
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from hyt_service.cli import flags, output
from hyt_service.cli.commands import run, show
from hyt_service.presets import PRESETS

if TYPE_CHECKING:
    from hyt_core.analysis.comparisons import Comparison
    from hyt_core.results.stored import StoredSweep

_CONTROLLED = "graph-rivals"
_STUDIES = {
    _CONTROLLED: "learning the distances in a tree with six numbers a node",
    "tree": "learning the distances in a tree",
    "plane": "learning the distances of points in a plane",
    "denoise": "denoising synthetic text",
}
# Without a study's name, a change to any of these is meant for `denoise`, which was the first release's only demo.
_CHANGES_FOR_TEXT = ("data", "task", "token_counts", "train_sizes", "vary", "model.kind", "train.epochs", "train.lr")
_CONTROLS = {
    _CONTROLLED: "The control is built in: both models could learn a term for each node, and tuned their decay. "
    "That is a gain over the same model without curvature; other flat methods do better still, as the findings show.",
    "tree": "This flat model lacks a term for each node, which takes away most of the gain: `hyt demo` has one.",
}


def add_commands(commands: flags.Commands) -> None:
    about = "Run a built-in study, which needs no download, and say how much data curvature saved."
    parser = commands.add_parser("demo", help=about, description=about)
    default = f"by default {_CONTROLLED}; denoise if flags change the data, the task, t or the epochs; else tree"
    parser.add_argument("study", nargs="?", choices=list(_STUDIES), help=default)
    run.add_run_flags(parser)
    parser.set_defaults(handler=demo)


def demo(arguments: argparse.Namespace) -> int:
    arguments.study = arguments.study or _default_study(arguments)
    arguments.spec = PRESETS[arguments.study]
    return run.run(arguments, _print_finding if _is_as_built(arguments) and not arguments.json else show.print_sweep)


def _is_as_built(arguments: argparse.Namespace) -> bool:
    return run.requested_changes(arguments).keys() <= {"seeds", "name", "resources.device"}


def _default_study(arguments: argparse.Namespace) -> str:
    changes_for_text = any(key.startswith(_CHANGES_FOR_TEXT) for key in run.requested_changes(arguments))
    if changes_for_text or arguments.metric == "excess_rmse":
        output.tell("These flags apply to the denoise study. To change another, name it: hyt demo tree …")
        return "denoise"
    return _CONTROLLED if _is_as_built(arguments) else "tree"  # other flags may be HyT's, which a table would refuse


def _print_finding(sweep: "StoredSweep", arguments: argparse.Namespace) -> None:
    comparisons = replace(flags.view_of(arguments, sweep), is_for_reading=False).document.comparisons
    print()
    output.print_sentences(_finding(comparison, _STUDIES[arguments.study]) for comparison in comparisons)
    if arguments.study in _CONTROLS and any(comparison.verdict == "saves_data" for comparison in comparisons):
        output.print_sentences([_CONTROLS[arguments.study]])
    show.print_troubles(sweep.status)
    store = f" --store {shlex.quote(arguments.store)}" if arguments.store else ""
    print(f"\nEvery number:  hyt show {sweep.id}{store}")
    if arguments.study in _CONTROLS:
        print(f"Next, points in a plane, where curvature should not help:  hyt demo plane{store}")
    else:
        print(f"Next, the dashboard, which takes your own data:  hyt serve{store}")
    show.print_state(sweep.status)


def _finding(comparison: "Comparison", task: str) -> str:
    """Say how much data curvature saved or cost. Without an interval, leave it to the usual sentences."""
    saved, test = comparison.data_multiplier, comparison.log_data_multiplier
    if saved is None or test is None or test.p_adjusted is None:
        return comparison.short_summary
    verdict = {1: "saved data", -1: "cost data", 0: "made no clear difference"}[test.sign]
    tuning = "Each was tuned on validation" if comparison.tuned else "Neither was tuned"
    return (
        f"In {task}, curvature {verdict}. For the same error, the flat model needed {saved.estimate:.2f}× as much "
        f"data as the hyperbolic one at c = {comparison.curvature:g} "
        f"(95% interval {saved.low:.2f}× to {saved.high:.2f}×, from {comparison.n_seeds} seeds). {tuning}."
    )
