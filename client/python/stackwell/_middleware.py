"""Middleware for WSGI and ASGI. Both pass every request, response and exception through unchanged."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from types import CoroutineType
from typing import Any

from . import _frameworks, _inbox, _lifecycle
from ._inbox import Inbox
from ._native import first_step
from ._requests import KEY, Request, per_thread, watch_waits

FindRoute = Callable[[Any], "str | None"]


def _start_if_nobody_has() -> Inbox | None:
    if not _lifecycle.was_ever_started:
        _lifecycle.start({})
    return _inbox.active


class _Request(Request):
    def report(self, error: Exception) -> None:
        if (profiler := _lifecycle.running) and profiler.options.exceptions:
            profiler.report_exception(error, False, (*self.labels, ("method", self.method)))


_begin = _Request.begin


def _as_text(find_route: FindRoute) -> FindRoute:
    return lambda source: str(find_route(source) or "") if source is not None else None


class WSGIMiddleware:
    """Labels samples by route, makes a span of each request, counts requests, and reports the exception behind a 500.

    `route` gives the template for an environ, or None, where the framework is not Flask or Django.
    """

    def __init__(self, app: Callable[..., Iterable[bytes]], route: FindRoute | None = None) -> None:
        self.app, self._find_route = app, _as_text(route) if route else _frameworks.wsgi_route
        _frameworks.watch()

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        inbox = _inbox.active or _start_if_nobody_has()
        if inbox is None or KEY in environ:
            return self.app(environ, start_response)
        return _begin(inbox, environ, self._find_route, per_thread.thread, False).serve_wsgi(self.app, start_response)


class ASGIMiddleware:
    """The same for HTTP requests under ASGI, and it shows where their tasks wait.

    `route` gives the template for a scope, or None, where the framework is not Starlette, FastAPI or Django.
    """

    def __init__(self, app: Callable[..., Awaitable[None]], route: FindRoute | None = None) -> None:
        self.app, self._find_route = app, _as_text(route) if route else _frameworks.asgi_route
        _frameworks.watch()

    async def __call__(self, scope: Any, receive: Callable[[], Awaitable[Any]],
                       send: Callable[[Any], Awaitable[None]]) -> None:
        inbox = _inbox.active or _start_if_nobody_has()
        if inbox is None or scope["type"] != "http" or KEY in scope:
            return await self.app(scope, receive, send)
        request = _begin(inbox, scope, self._find_route, per_thread.thread, True)
        try:
            work = self.app(scope, receive, partial(request, send))
            if type(work) is not CoroutineType:
                await work
            elif first := first_step(work):
                await watch_waits(request, work, *first)
        except BaseException as error:
            request.end(error)
            raise
        request.end(None)
