"""Routes for a view's first screen and its sections."""

from typing import Literal

from fastapi import APIRouter, Response

from hyt_core.results.documents import check_target
from hyt_core.results.text.sections import section
from hyt_core.tasks.registry import all_metrics
from hyt_service.api import lanes
from hyt_service.api.context import json_response
from hyt_service.api.page.overview import overview
from hyt_service.api.page.query import Viewed
from hyt_service.api.routes.results import At, AtSize, Flops, Target

router = APIRouter()

Section = Literal["answer", "exponents", "comparisons", "forecast", "tuning", "law", "about"]


@router.get("/overview")
@lanes.overviews
def get_overview(asked: Viewed) -> Response:
    return json_response(overview(asked))


@router.get("/sections/{name}")
@lanes.analyses
def get_section(name: Section, asked: Viewed) -> Response:
    return json_response(section(name, asked.visible))


@router.get("/question")
async def check_question(
    at: At = None, target: Target = None, at_size: AtSize = None, flops: Flops = None, metric: str | None = None
) -> Response:
    """Checks a forecast's numbers before they go into the address, so that a fault is shown beside its field."""
    if metric in all_metrics():
        check_target(all_metrics()[metric], target)
    return json_response({"at": at, "target": target})
