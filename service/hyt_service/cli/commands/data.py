"""`hyt data inspect`: show how a data source is read."""

import argparse
import math
from collections import Counter
from typing import TYPE_CHECKING

from hyt_core.settings import DataSettings, Settings, TaskSettings
from hyt_service.cli import flags, output

if TYPE_CHECKING:
    from hyt_core.tasks.prepare import Inspection

_MOST_CLASSES = 100


def add_commands(commands: flags.Commands) -> None:
    data = commands.add_parser("data", help="Look at a data source.").add_subparsers(metavar="COMMAND", required=True)
    parser = flags.add_command(data, "inspect", inspect, store=True)
    parser.add_argument("sources", nargs="+", metavar="source", help="as a spec's data.source")
    parser.add_argument("--task", help="the task to count usable rows for; the default follows the source")
    flags.add_settings(parser, DataSettings, leave_out=("source",))


def inspect(arguments: argparse.Namespace) -> int:
    """Show how a source is read, and the largest t that it allows.

    Each flag is a spec's setting: --question is data.columns.question, and --encoding is data.encoding.
    """
    from hyt_core.data.sources import SourceAccess
    from hyt_core.store import Store
    from hyt_core.store.uploads import with_uploads
    from hyt_core.sweep.planning.spec.values import parse_section
    from hyt_core.tasks.prepare import inspect_source

    data = parse_section(DataSettings, flags.given_data(arguments), "data")
    settings = Settings(data=data, task=parse_section(TaskSettings, {"kind": arguments.task}, "task"))
    with flags.naming_the_flag(arguments):
        found = inspect_source(settings, SourceAccess(uploads=with_uploads(Store(arguments.store))))
    if arguments.json:
        output.print_json(found)
        return 0
    output.print_table(list((_graph_rows(found) if found.nodes else _text_rows(found, data)).items()))
    if found.classes:
        _print_classes(found)
    for warning in found.warnings:
        output.tell(f"Warning: {warning}")
    return 0


def _text_rows(found: "Inspection", data: DataSettings) -> dict[str, str]:
    reasons = ", ".join(f"{count:,} with {reason}" for reason, count in found.skipped_reasons.items())
    repeats = found.repeated_headers
    unmatched = f", {found.unmatched:,} not in their passage" if found.unmatched else ""
    problem = found.target_problem if "target" in found.columns else None
    unknown = f"; {found.unknown_share:.1%} of the test tokens are unknown" if data.vocabulary else ""
    return {
        "rows": f"{found.rows:,}" + (f" ({repeats:,} only repeating the header)" if repeats else ""),
        "labelled": f"{found.labelled:,}" + (f" ({found.answers} answers{unmatched})" if found.answers else ""),
        "with a target": f"{found.with_target:,}" + (f" ({problem})" if problem else ""),
        "skipped": f"{found.skipped:,}" + (f" ({reasons}; the first at {found.first_skipped})" if reasons else ""),
        "truncated": f"{found.truncated:,} (to {data.max_length} tokens)",
        "passages": f"{found.passages:,}",
        "tokens": f"{found.tokens:,} as t counts them; {found.text_tokens:,} in the text",
        "vocabulary": f"{found.vocabulary:,} ids{unknown}",
        **_common_rows(found, "windows" if found.task in ("next_token", "masked") else "rows"),
    }


def _graph_rows(found: "Inspection") -> dict[str, str]:
    return {
        "nodes": f"{found.nodes:,}",
        "edges": f"{found.edges:,}",
        "pairs": f"{found.passages:,} of {math.comb(found.nodes, 2):,}; each is 2 tokens",
        **_common_rows(found, "pairs"),
    }


def _common_rows(found: "Inspection", rows: str) -> dict[str, str]:
    counts = f"from {found.min_tokens} to {found.max_tokens}" if found.max_tokens else "none: too few passages"
    return {
        "encoding": found.encoding or "none",
        "columns": ", ".join(f"{part}: {name!r}" for part, name in found.columns.items()) or "none",
        "task": str(found.task),
        "split": f"{found.train_rows:,} {rows} to train on, {found.test_rows:,} to test",
        "token counts": counts,
        "fingerprint": found.fingerprint,
    }


def _print_classes(found: "Inspection") -> None:
    classes = Counter(found.classes).most_common()
    total = sum(found.classes.values())
    print(f"\n{len(classes):,} classes:")
    output.print_table([[name[:80], f"{count:,}", f"{count / total:.1%}"] for name, count in classes[:_MOST_CLASSES]])
    if len(classes) > _MOST_CLASSES:
        print(f"and {len(classes) - _MOST_CLASSES:,} more, which --json lists")
