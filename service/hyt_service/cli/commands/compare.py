"""`hyt compare`: with no spec, say how much data each built-in method needs on a source."""

import argparse
import shlex
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyt_core.readers.numbers import parse_number
from hyt_core.settings import DataSettings, InputError
from hyt_service.cli import flags, output
from hyt_service.cli.commands import run, show

if TYPE_CHECKING:
    from hyt_core.results.stored import StoredSweep
    from hyt_core.results.view import View
    from hyt_core.store import Store
    from hyt_core.store.records import Definition, Status
    from hyt_core.sweep.planning.plan import Plan

_RENAMED = {"columns.target": "target_column"}


def add_commands(commands: flags.Commands) -> None:
    about = "Compare the built-in methods on your data, with no spec: which needs the least, and how much?"
    parser = commands.add_parser("compare", help=about, description=about)
    parser.add_argument("sources", nargs="+", metavar="source", help="a file, or any other data.source")
    parser.add_argument("--target", type=_target, metavar="X", help="a value of the metric, such as an accuracy of 0.9")
    arms = (
        "for labelled text, of ngrams, frozen, hyt and on request transformer and finetune; for a corpus, of ngrams, "
        "transformer, lorentz and hyt; for a graph, of flat, curved and on request hyt"
    )
    parser.add_argument("--arms", nargs="+", metavar="NAME", help=arms)
    run.add_run_flags(parser, has_a_source=True)
    flags.add_settings(parser.add_argument_group("how to read the data"), DataSettings, ("source",), _RENAMED)
    parser.set_defaults(handler=compare)


def compare(arguments: argparse.Namespace) -> int:
    from hyt_core.analysis.sweep_metrics import sweep_metrics
    from hyt_core.results.documents import check_target
    from hyt_core.sweep.planning.spec.files import spec_as_yaml
    from hyt_core.sweep.run import plan_sweep
    from hyt_service import rivals

    with flags.naming_the_flag(arguments, _RENAMED):
        spec = _spec(arguments)
        try:
            store, plan = plan_sweep(spec, arguments.store)
        except InputError as error:
            raise _with_other_arms(error, list(spec["arms"])) from None
    definition = plan.definition
    metrics = sweep_metrics(definition.variants)
    metric = metrics.named(arguments.metric or rivals.metric_of(spec["task"]["kind"]).name)
    check_target(metric, arguments.target)
    if not arguments.dry_run:
        arguments.metric = metric.name
    path = store.write_spec(definition.id, spec_as_yaml(spec))

    _tell_the_plan(spec, plan)
    printer = _print_json if arguments.json else _print_answer
    arguments.spec_path = path
    code = run.run_spec(spec, arguments, printer, _FirstAnswers(store, definition, arguments))
    (output.tell if arguments.json else print)(f"Spec     {path}")
    return code


def _target(text: str) -> float:
    if parse_number(text) is None:
        hint = f"To name the column of numbers to predict, use --target-column {shlex.quote(text)}"
        raise argparse.ArgumentTypeError(f"must be a number such as 0.9. {hint}; for a column of classes, --label")
    return flags.positive(text)


def _spec(arguments: argparse.Namespace) -> dict[str, Any]:
    """Write the spec. A flag wins over an arm's own value, and files are named so that it runs from any folder."""
    from hyt_core.store import Store
    from hyt_core.sweep.planning.plan import Access
    from hyt_core.sweep.planning.spec import parse_spec
    from hyt_service import rivals

    asked = run.with_changes({"data": flags.given_data(arguments)}, arguments)
    parsed = parse_spec(asked | {"train_sizes": None, "token_counts": [1, 2], "tune_seeds": None, "arms": None})
    data = asked.pop("data") or {}
    for key in (key for key in ("source", "test_source") if data.get(key)):
        data[key] = list(map(_absolute, data[key])) if isinstance(data[key], list) else _absolute(data[key])
    store = Store(arguments.store)
    task = rivals.task_of(data, parsed.task.kind, store, Access())
    data = rivals.with_passages(data, task, store, Access())

    spec = rivals.spec_for(data, task, arguments.arms)
    if parsed.task.reconstruct and "resplit" not in data:
        del spec["data"]["resplit"]
    for key in data.keys() - spec["data"].keys():
        output.tell(f"Warning: data.{key} has no effect, since none of these methods reads it.")
    for name, arm in spec["arms"].items():
        if "curvatures" in asked and name == "curved":
            arm["curvatures"] = [c for c in parsed.curvatures if c] or [0]
        elif "curvatures" in asked and name != "flat":
            arm.pop("curvatures", None)
    name = " ".join(["compare", *Path(arguments.sources[0]).name.split()])[:200]
    spec = _merged({"name": name} | spec, asked)
    parse_spec({"token_counts": [1, 2]} | {key: value for key, value in spec.items() if key != "train_sizes"})
    rivals.put_before_the_arms(spec)
    return rivals.with_sizes(rivals.with_tune_by(spec), store, Access())


def _merged(usual: Any, asked: Any) -> Any:
    if not (isinstance(usual, dict) and isinstance(asked, dict)):
        return usual if asked is None else asked
    return usual | {key: _merged(usual.get(key), value) for key, value in asked.items()}


def _absolute(source: str) -> str:
    from hyt_core.data.sources import NAMED, find_path

    path = find_path(source, "data.source", confined=False)
    return str(path) if source.lower() not in (*NAMED, "synthetic") and path.exists() else source


def _with_other_arms(error: InputError, arms: list[str]) -> InputError:
    """Where an arm lacks its package or its pretrained model, say how to do without it."""
    for arm in arms:
        others = [name for name in arms if name != arm]
        if others and error.field in (f"arms.{arm}.model.kind", f"arms.{arm}.model.pretrained"):
            return InputError(f"{error.reason}. Or leave this arm out: --arms {' '.join(others)}", error.field)
    return error


def _tell_the_plan(spec: dict[str, Any], plan: "Plan") -> None:
    from hyt_core.analysis.formatting import as_count, counted, listed
    from hyt_core.analysis.units import Unit

    definition = plan.definition
    first = definition.variants[0]
    task = spec["task"]["kind"]
    columns = plan.corpora[first.fingerprint].report.columns if first.fingerprint else {}
    column = columns.get({"classify": "label", "regress": "target"}.get(task, ""))
    goal = f"the {task} task" if column is None else f"the {task} task, predicting the column {column!r}"
    if first.settings.data.passages != "lines":
        goal += f", reading the text by {first.settings.data.passages}"
    sizes = f"{listed(list(map(as_count, first.token_counts)), 9)} {Unit(definition.unit).plural}"
    pool = f", out of a pool of {first.token_range[1]:,}" if first.token_range else ""
    output.tell(f"Comparing {listed(list(spec['arms']))} on {goal}.")
    output.tell(f"Training on {sizes}{pool}, with {counted(len(definition.seeds), 'seed')}.")


class _FirstAnswers:
    """Watches a sweep, and gives the answer so far whenever one more arm has finished and others have not."""

    def __init__(self, store: "Store", definition: "Definition", arguments: argparse.Namespace) -> None:
        self._store = store
        self._arguments = arguments
        self._trials = dict.fromkeys((str(variant.arm) for variant in definition.variants), 0)
        for variant in definition.variants:
            self._trials[str(variant.arm)] += variant.trial_count(len(definition.seeds))
        self._finished: list[str] = []
        self._next_look = 0.0

    def __call__(self, status: "Status") -> list[str]:
        from hyt_core.analysis.formatting import listed
        from hyt_core.results.stored import StoredSweep

        waiting = [count for arm, count in self._trials.items() if arm not in self._finished]
        done = status.trials.total - status.trials.pending
        may_have_finished = len(waiting) > 1 and done >= status.trials.total - sum(waiting) + min(waiting)
        if not (may_have_finished and status.trials.pending) or time.monotonic() < self._next_look:
            return []
        self._next_look = time.monotonic() + 2
        sweep = StoredSweep(self._store, status.id)
        rows = sweep.trials.arm.value_counts()
        finished = [arm for arm, count in self._trials.items() if rows.get(arm, 0) >= count]
        if len(finished) in (len(self._finished), len(self._trials)):
            return []
        self._finished = finished
        unfinished = [f"arm={arm}" for arm in self._trials if arm not in finished]
        sentences = _answer(replace(flags.view_of(self._arguments, sweep), hidden=unfinished))
        return [f"So far, from {listed(finished)}:", *(output.wrapped(f"  {one}") for one in sentences)]


def _answer(view: "View") -> list[str]:
    from hyt_core.results.ranking import standings

    return [*view.target_answer, *standings(view.series)]


def _print_answer(sweep: "StoredSweep", arguments: argparse.Namespace) -> None:
    from hyt_core.results.text import sections

    view = flags.view_of(arguments, sweep)
    output.print_blocks([*sections.errors(view), sections.costs(view)])
    show.print_troubles(sweep.status)
    output.print_blocks([sections.Block(sentences=_answer(view) or view.document.answer)])
    options = {"--metric": arguments.metric, "--target": arguments.target, "--store": arguments.store}
    given = [str(part) for flag, value in options.items() if value for part in (flag, value)]
    print(f"\nEvery number:  {shlex.join(['hyt', 'show', sweep.id, *given])}")
    show.print_state(sweep.status)


def _print_json(sweep: "StoredSweep", arguments: argparse.Namespace) -> None:
    view = flags.view_of(arguments, sweep)
    output.print_json(show.as_document(sweep, view) | {"answer": _answer(view), "spec_path": arguments.spec_path})
