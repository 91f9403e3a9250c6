"""Flags that several commands share."""

import argparse
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

from hyt_core.readers.numbers import parse_number
from hyt_core.settings import InputError
from hyt_core.settings.trial import declared
from hyt_service.cli.output import tell

if TYPE_CHECKING:
    from hyt_core.results.charts.chart import Look
    from hyt_core.results.imported.table import ImportedTable
    from hyt_core.results.stored import StoredSweep
    from hyt_core.results.view import View

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler = Callable[[argparse.Namespace], int]


_CURVE_FIGURES = ("tokens", "exponents", "differences", "residuals")
LAW_FIGURES = ("law", "isoflop", "law_residuals")


def add_command(
    commands: Commands, name: str, handler: Handler, *, store: bool = False, json: bool = True
) -> argparse.ArgumentParser:
    """The handler's docstring is the help."""
    parser = commands.add_parser(name, help=(handler.__doc__ or "").partition("\n")[0], description=handler.__doc__)
    add_common(parser, handler, store=store, json=json)
    return parser


def add_common(parser: argparse.ArgumentParser, handler: Handler, *, store: bool, json: bool) -> None:
    parser.set_defaults(handler=handler, default_of=parser.get_default)
    if store:
        parser.add_argument("--store", help="a folder or s3:// URI; default $HYT_STORE, else ~/hyt-results")
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_metric(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--metric", help="the column to fit, such as test_rmse; the default follows the task")


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--min-tokens", type=positive, metavar="T", help="fit only from this t")
    parser.add_argument("--max-tokens", type=positive, metavar="T", help="fit only up to this t")
    parser.add_argument("--compare-by", metavar="AXIS", help="the axis of paired comparisons: arm, else curvature")
    parser.add_argument("--reference", metavar="CURVE", help="compare every curve with this one: a label, or an arm")


def add_analysis(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--at", type=positive, nargs="+", default=[], metavar="T", help="forecast at these t")
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "--target", type=positive, metavar="X", help="forecast the data needed to reach X of the metric"
    )
    target.add_argument("--rmse", type=positive, help="the same; but with --complement, a value of 1 − score")


def add_law_questions(parser: argparse.ArgumentParser) -> None:
    more: dict[str, Any] = {"type": positive, "nargs": "+", "default": []}
    parser.add_argument("--at-size", metavar="N", help="with a law: forecast these sizes, at each --at", **more)
    parser.add_argument("--flops", metavar="C", help="with a law: the best size and tokens for these budgets", **more)


def view_of(arguments: argparse.Namespace, source: "StoredSweep | ImportedTable") -> "View":
    """Return the view that a command's flags ask for. JSON has the default metric, and all else the headline one."""
    from hyt_core.analysis.curves import Selection
    from hyt_core.results.stored import StoredSweep
    from hyt_core.results.view import View

    given = vars(arguments)
    asked: dict[str, Any] = {
        name: given[name] for name in ("compare_by", "reference", "at", "at_size", "flops") if name in given
    }
    if not isinstance(source, StoredSweep):
        target = source.as_fitted(arguments.target) if arguments.target else arguments.rmse
        return View(table=source, target=target, **asked)
    selection = Selection(**{name: given.get(name) for name in ("metric", "epoch", "min_tokens", "max_tokens")})
    asked |= {"size": given.get("size", "parameters"), "target": given.get("target") or given.get("rmse")}
    return View((source,), selection, is_for_reading=not arguments.json, **asked)


def look_of(arguments: argparse.Namespace, file_format: str) -> "Look":
    from hyt_core.results.charts.chart import Look
    from hyt_core.results.charts.drawing import default_width

    return Look(band=arguments.band, width=arguments.width or default_width(file_format))


def add_figure(parser: argparse.ArgumentParser, *more_kinds: str) -> None:
    parser.add_argument("--kind", choices=[*_CURVE_FIGURES, *LAW_FIGURES, *more_kinds], help="the figure")
    parser.add_argument("--band", choices=["interval", "sd"], default="interval", help="95%% interval, or ±1 s.d.")
    parser.add_argument("--width", choices=["column", "page"], help="default: column for .pdf and .svg, page for .png")


def warn_of_unused(arguments: argparse.Namespace, names: Iterable[str], where: str) -> None:
    """Warn of each of these flags that was given, since it changes nothing here."""
    for name in names:
        if getattr(arguments, name) != arguments.default_of(name):
            tell(f"Warning: --{name.replace('_', '-')} has no effect {where}.")


def add_settings(
    parser: "argparse._ActionsContainer", cls: type, leave_out: tuple[str, ...] = (), renamed: Mapping[str, str] = {}
) -> None:
    """Add a flag for each field of a settings dataclass, by its last name or by `renamed`. See `given_settings`."""
    for name, item in declared(cls).items():
        if name not in leave_out:
            short = renamed.get(name, name.rpartition(".")[2])
            default = "" if item.default is None else f" Default {item.default}."
            text = (item.metadata["description"] + default).replace("%", "%%")
            parser.add_argument(
                f"--{short.replace('_', '-')}", dest=f"setting.{name}", metavar=short.upper(), help=text
            )


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for name, value in vars(arguments).items():
        if name.startswith("setting.") and value is not None:
            *parents, key = name.split(".")[1:]
            (nested.setdefault(parents[0], {}) if parents else nested)[key] = value
    return nested


def given_data(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the `data` of a spec, from a command's sources and flags."""
    given = {"source": arguments.sources if len(arguments.sources) > 1 else arguments.sources[0]}
    given |= given_settings(arguments)
    for key in given.keys() & {"header", "resplit"}:
        given[key] = {"true": True, "false": False}.get(given[key].lower(), given[key])
    return given


@contextmanager
def naming_the_flag(arguments: argparse.Namespace, renamed: Mapping[str, str] = {}) -> Iterator[None]:
    """Add to an error about a setting of the data which flag sets that."""
    try:
        yield
    except InputError as error:
        name = (error.field or "").removeprefix("data.")
        if f"setting.{name}" not in arguments:
            raise
        flag = renamed.get(name, name.rpartition(".")[2]).replace("_", "-")
        raise InputError(f"{error.reason} (here, with flags such as --{flag})", error.field) from error


def positive(text: str) -> float:
    number = None if "," in text else parse_number(text)
    if number is None or not 0 < number <= 1e30:
        raise argparse.ArgumentTypeError(f"must be a positive number such as 0.2 or 20k, got {text!r}")
    return number
