"""`hyt show`: print a sweep's state and fits."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.results.stored import StoredSweep
    from hyt_core.results.view import View
    from hyt_core.store.records import Status


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "show", show, store=True)
    parser.add_argument("id", help="from `hyt list`")
    flags.add_metric(parser)
    parser.add_argument("--epoch", type=int, help="fit this epoch, and not each trial's last")
    flags.add_analysis(parser)
    instead = parser.add_mutually_exclusive_group()
    worst = "the classes that a trial gets wrong most; by default a trial of the best curve, at the largest t"
    instead.add_argument("--worst-classes", nargs="?", const="", metavar="TRIAL_ID", help=worst)
    instead.add_argument("--law", action="store_true", help="fit the joint law of a sweep that varies the model's size")
    sizes = ["parameters", "parameters_non_embedding"]
    parser.add_argument("--size", choices=sizes, default=sizes[0], help="with a law: what counts as the size")
    flags.add_law_questions(parser)


def show(arguments: argparse.Namespace) -> int:
    """Print a sweep's answer, errors, fits and state, and on request forecasts or its joint law."""
    from hyt_core.results.stored import StoredSweep
    from hyt_core.results.text.failures import failure_lines
    from hyt_core.store import Store

    sweep = StoredSweep(Store(arguments.store), arguments.id)
    if arguments.worst_classes is not None:
        of_curves = ["metric", "epoch", "min_tokens", "max_tokens", "at", "target", "rmse", "compare_by", "reference"]
        flags.warn_of_unused(arguments, [*of_curves, "size", "at_size", "flops"], "with --worst-classes")
        _print_mistakes(sweep, arguments)
    elif arguments.law:
        flags.warn_of_unused(arguments, ["target", "rmse", "compare_by", "reference"], "with --law")
        _print_law(sweep, arguments)
    else:
        flags.warn_of_unused(arguments, ["size", "at_size", "flops"], "without --law")
        print_sweep(sweep, arguments)
    if sweep.status.trials.failed:
        print(*failure_lines(sweep.trials), sep="\n", file=sys.stderr)
    return exit_code(sweep)


def _print_law(sweep: "StoredSweep", arguments: argparse.Namespace) -> None:
    from hyt_core.results.text import sections

    view = flags.view_of(arguments, sweep)
    if arguments.json:
        output.print_json(vars(sweep.status) | vars(view.laws))
    else:
        output.print_blocks(sections.laws(view))
    print_troubles(sweep.status)
    if not arguments.json:
        print_state(sweep.status)


def print_sweep(sweep: "StoredSweep", arguments: argparse.Namespace) -> None:
    from hyt_core.results.text import sections

    view = flags.view_of(arguments, sweep)
    if arguments.json:
        output.print_json(as_document(sweep, view))
    else:
        output.print_results(view)
        output.print_blocks(sections.forecast(view))
    print_troubles(sweep.status)
    if not arguments.json:
        print_state(sweep.status)


def as_document(sweep: "StoredSweep", view: "View") -> dict[str, Any]:
    from hyt_core.results.view import View

    optional = {"forecasts": view.forecasts, "target_answer": view.target_answer, "choices": View((sweep,)).choices()}
    return vars(sweep.status) | vars(view.document) | {name: found for name, found in optional.items() if found}


def _print_mistakes(sweep: "StoredSweep", arguments: argparse.Namespace) -> None:
    from hyt_core.results.mistakes import mistakes
    from hyt_core.results.text.sections import Block

    found = mistakes(sweep, arguments.worst_classes or None)
    if arguments.json:
        output.print_json(found)
        return
    perfect = [] if found.classes else ["It made no mistake on the test set."]
    output.print_blocks([Block(heading=f"Trial {found.trial_id}: {found.cell}", rows=found.rows(), sentences=perfect)])


def print_troubles(status: "Status") -> None:
    sys.stdout.flush()
    for warning in status.warnings:
        output.tell(f"Warning: {warning}")
    if status.error:
        output.tell(f"Error: {status.error}")


def print_state(status: "Status") -> None:
    from hyt_core.results.text.running import running_lines

    counts = ", ".join(f"{count} {kind}" for kind, count in vars(status.trials).items() if count and kind != "total")
    print()
    output.print_table([["Sweep", f"{status.id} {status.state}: {counts}"], ["Parquet", status.results]])
    output.print_sentences(running_lines(status))


def exit_code(sweep: "StoredSweep") -> int:
    return int(sweep.status.state != "succeeded")
