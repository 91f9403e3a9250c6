"""Write docs/findings.md and its figures from the committed tables. This needs no Ray and no data set."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from study import figures, tables, words
from study.curves import CONTROLS, MAIN, Contrast, Curve, contrasts_of, curves_of, open_ends


def redraw(docs: Path) -> None:
    main, controls = contrasts_of(MAIN), contrasts_of(CONTROLS)
    drawn = {
        "overview": figures.overview([one for one in (*main, *controls) if one.stands]),
        "curves": figures.all_curves(),
        "teacher": figures.teacher(),
        "paper_figure1": figures.paper_figure1(),
        "paper_figure2": figures.paper_figure2(),
    }
    (docs / "findings").mkdir(parents=True, exist_ok=True)
    for name, figure in drawn.items():
        figure.savefig(docs / "findings" / f"{name}.png", dpi=110)
    (docs / "findings.md").write_text(_page(main, controls), encoding="utf-8")


def _page(main: list[Contrast], controls: list[Contrast]) -> str:
    def contrast(sweep: str, dim: int, curvature: float) -> Contrast:
        return next(one for one in (*main, *controls) if one.curved == curve(sweep, dim, curvature))

    def curve(sweep: str, dim: int, curvature: float, metric: str | None = None) -> Curve:
        return Curve(sweep, dim, curvature, metric or tables.metric_of(sweep))

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"words": words, "tables": tables, "curve": curve, "contrast": contrast}
    environment.globals |= {"curves_of": curves_of, "contrasts_of": contrasts_of, "open_ends": open_ends}
    return environment.get_template("findings.md.jinja").render(
        main=main, controls=controls, MAIN=MAIN, CONTROLS=CONTROLS
    )


if __name__ == "__main__":
    redraw(tables.ROOT / "docs")
