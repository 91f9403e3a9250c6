"""Write docs/findings.md and its figures from the committed tables. This needs no Ray and no data set."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from study import contrasts, curves, figures, tables, words


def redraw(docs: Path) -> None:
    drawn = {
        "overview": figures.overview(),
        "curves": figures.all_curves(),
        "teacher": figures.teacher(),
        "paper_figure1": figures.paper_figure1(),
        "paper_figure2": figures.paper_figure2(),
    }
    (docs / "findings").mkdir(parents=True, exist_ok=True)
    for name, figure in drawn.items():
        figure.savefig(docs / "findings" / f"{name}.png", dpi=110)
    (docs / "findings.md").write_text(_page(), encoding="utf-8")


def given(*conditions: object) -> str:
    """Stop unless the tables support the sentence of the template that this stands in."""
    if not all(conditions):
        raise ValueError("the tables no longer support this sentence of the findings")
    return ""


def _page() -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"words": words, "tables": tables, "design": contrasts, "given": given}
    environment.globals |= {"curve": curves.curve, "curves_of": curves.curves_of}
    return environment.get_template("findings.md.jinja").render(vars(contrasts.contrasts()))


if __name__ == "__main__":
    redraw(tables.ROOT / "docs")
