"""`hyt construct`: build the Kolmogorov-Arnold transformer for a named function."""

import argparse
from pathlib import Path

from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted, suggest
from hyt_core.settings.kst import ConstructionSettings
from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "construct", show_construction)
    parser.add_argument("function", nargs="?", default="mean", help="mean, gap or sine; default mean")
    flags.add_settings(parser, ConstructionSettings, leave_out=("beta", "holder_constant"))
    parser.add_argument("--precision", default="auto", help="auto, float64, exact, or a number of bits")
    parser.add_argument("--points", type=int, default=200, help="how many to measure the error at; default 200")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw it as .png, .svg or .pdf")


def show_construction(arguments: argparse.Namespace) -> int:
    """Build the Kolmogorov-Arnold transformer for a named function, and measure its error against its bound.

    Coarser networks are built too, to show how the error falls with size and with precision.
    """
    from hyt_core.models.kst import construct
    from hyt_core.models.kst.functions import FUNCTIONS, measure
    from hyt_core.sweep.planning.spec.values import parse_section

    named = FUNCTIONS.get(arguments.function)
    if named is None:
        raise InputError(
            f"{quoted(arguments.function)} is not known; {suggest(arguments.function, FUNCTIONS)}", "function"
        )
    if not 1 <= arguments.points <= 100_000:
        raise InputError("must be from 1 to 100,000", "--points")
    known = {"beta": named.beta, "holder_constant": named.holder_constant}
    request = vars(parse_section(ConstructionSettings, flags.given_settings(arguments) | known))
    precision = int(arguments.precision) if arguments.precision.isdecimal() else arguments.precision
    network = construct(named.f, **request, precision=precision)
    coarser = (
        construct(named.f, **request | {"eps": request["eps"] * 2 ** (named.beta * fewer), "digits": digits})
        for fewer, digits in reversed(list(enumerate(range(network.sizes.digits - 1, 0, -1), 1)))
    )
    ladder = [measure(built, named.f, arguments.points, request["p"]) for built in (*coarser, network)]
    if arguments.plot:
        from hyt_core.results.charts.construction import construction_figure

        output.write_figure(arguments.plot, construction_figure(named.f, network, ladder), "--plot")
    if arguments.json:
        output.print_json({"function": arguments.function} | request | vars(ladder[-1]) | {"coarser": ladder[:-1]})
        return 0
    rows: list[list[object]] = [
        ["K", "H", "Width", "Depth", "Weight bits", "Precision", "Bound", f"Error ({ladder[0].norm})"]
    ]
    for step in ladder:
        size = [step.digits, step.label_bits, step.width, step.depth, f"{step.weight_bits:,}", step.precision]
        rows.append([*size, f"{step.error_bound:.4g}", f"{step.error:.4g}"])
    output.print_table(rows)
    asked = "the K and H given" if request["digits"] or request["label_bits"] else f"eps = {request['eps']:g}"
    print(f"\nThe last row is for {asked}. Errors are measured at {arguments.points} points.")
    return 0
