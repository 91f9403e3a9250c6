"""Keep slow requests out of each other's way.

Each kind of slow work has a few threads of its own, and further requests of that kind wait for one without holding
any. So the shared threads stay free for health checks and cancellations, and the work in memory at once is bounded.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self._threads = ThreadPoolExecutor(threads, name)

    def __call__(self, function: Callable[_Arguments, _Value]) -> Callable[_Arguments, Awaitable[_Value]]:
        """Make a function, such as a route's handler, run in this lane."""

        @wraps(function)
        async def in_the_lane(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Value:
            return await asyncio.wrap_future(self._threads.submit(function, *arguments, **keywords))

        return in_the_lane

    async def stream(self, chunks: Generator[bytes, None, None]) -> AsyncIterator[bytes]:
        """Make each chunk of a response in this lane. A slow client holds no thread in between."""
        next_chunk = self(lambda: next(chunks, None))
        chunk = await next_chunk()
        while chunk is not None:
            yield chunk
            chunk = await next_chunk()


submissions = Lane("submissions", 3)  # reading a spec's data, and its stored trials
analyses = Lane("analyses", 2)  # a sweep's curves and fits
overviews = Lane("overviews", 2)  # the dashboard's first screen, which must not wait for the comparisons below it
figures = Lane("figures", 1)  # matplotlib draws one at a time anyway
tables = Lane("tables", 2)  # pages and files of trials and histories
files = Lane("files", 2)  # reading what was uploaded
