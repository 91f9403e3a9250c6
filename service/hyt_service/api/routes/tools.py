"""Routes that need no sweep: fitting someone's own table, and the paper's bounds."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from hyt_core import theory
from hyt_core.results.documents import TableFits
from hyt_core.results.imported.options import TableOptions
from hyt_core.results.imported.table import read_curves
from hyt_core.results.view import View
from hyt_core.settings.trial import declared
from hyt_core.sweep.planning.spec.values import parse_section
from hyt_service.api import lanes
from hyt_service.api.context import Positive, json_response
from hyt_service.api.received_files import File, file_body
from hyt_service.api.routes.results import Against, At, AtSize, CompareBy, Flops, Rmse, Target

router = APIRouter(tags=["Tools"])

_TABLE_EXAMPLE = "tokens,seed,rmse\n1000,0,0.51\n1000,1,0.49\n4000,0,0.36\n4000,1,0.35\n"


Names = Annotated[list[str] | None, Query(max_length=20)]


def _table_options(
    tokens: Annotated[str | None, Query(description="The column with the amount of data.")] = None,
    value: Annotated[str | None, Query(description="The column with the error.")] = None,
    size: Annotated[str | None, Query(description="The column with the model's size, for a joint law.")] = None,
    compute: Annotated[str | None, Query(description="A column of FLOPs, in place of tokens.")] = None,
    seed: Names = None,
    group: Names = None,
    best_over: Names = None,
    pool: Names = None,
    where: Names = None,
    complement: Annotated[bool, Query(description="Fit 1 − value, for an accuracy.")] = False,
    runs: Annotated[int | None, Query(ge=2, le=10**9, description="Behind each mean with a spread.")] = None,
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    min_tokens: Positive | None = None,
    max_tokens: Positive | None = None,
) -> TableOptions:
    return TableOptions(
        tokens=tokens,
        value=value,
        size=size,
        compute=compute,
        best_over=best_over or [],
        pool=pool or [],
        runs=runs,
        header=header,
        seed=seed or [],
        group=group or [],
        where=where or [],
        complement=complement,
        decimal=decimal,
        separator=separator,
        encoding=encoding,
        min_tokens=min_tokens,
        max_tokens=max_tokens,
    )


HowToRead = Annotated[TableOptions, Depends(_table_options)]


@router.post("/fits", response_model=TableFits, openapi_extra=file_body(_TABLE_EXAMPLE))
@lanes.files
def fit_table(
    file: File,
    options: HowToRead,
    compare_by: CompareBy = None,
    reference: Against = None,
    at: At = None,
    target: Target = None,
    rmse: Rmse = None,
    at_size: AtSize = None,
    flops: Flops = None,
) -> Response:
    """Fits a long or wide table, and says how it was read. Lists name columns; `where` is COLUMN=VALUE."""
    table = read_curves(file.path, options)
    view = View(
        table=table,
        compare_by=compare_by,
        reference=reference,
        at=at or (),
        target=table.as_fitted(target) if target else rmse,
        at_size=at_size or (),
        flops=flops or (),
    )
    return json_response(view.table_document())


_THEORY_PARAMETERS = [
    {
        "name": name,
        "in": "query",
        "description": item.metadata["description"],
        "schema": {"type": "integer" if item.type is int else "number"},
        "example": item.default,
    }
    for name, item in declared(theory.TheorySettings).items()
]


@router.get("/theory", response_model=theory.Theory, openapi_extra={"parameters": _THEORY_PARAMETERS})
def get_theory(request: Request) -> Response:
    """The HyT paper's counts, bounds and conditions, as natural logarithms."""
    return json_response(theory.evaluate(parse_section(theory.TheorySettings, dict(request.query_params))))
