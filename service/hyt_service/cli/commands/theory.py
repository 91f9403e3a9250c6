"""`hyt theory`: print the HyT paper's bounds."""

import argparse
import math

from hyt_core import theory
from hyt_service.cli import flags, output


def add_commands(commands: flags.Commands) -> None:
    flags.add_settings(flags.add_command(commands, "theory", show_theory), theory.TheorySettings)


def show_theory(arguments: argparse.Namespace) -> int:
    """Print the HyT paper's counts, bounds and conditions."""
    from hyt_core.sweep.planning.spec.values import parse_section

    found = theory.evaluate(parse_section(theory.TheorySettings, flags.given_settings(arguments)))
    if arguments.json:
        output.print_json(found)
        return 0
    numbers = {name: value for name, value in vars(found).items() if isinstance(value, int | float)}
    output.print_table([[name, f"{x:,}" if isinstance(x, int) else f"{x:.6g}"] for name, x in numbers.items()])
    rows = [["Condition", "ln of its value", "Vanishes as t grows", ""]]
    for condition in found.conditions:
        value = f"{condition.log_value:.4g}" if math.isfinite(condition.log_value or math.nan) else "undefined"
        rows.append([condition.name, value, "yes" if condition.holds_in_the_limit else "no", condition.note])
    print()
    output.print_table(rows)
    print()
    output.print_sentences([found.note])
    return 0
