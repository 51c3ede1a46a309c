"""Where Flask, Django and Starlette keep a request's route, and the exception that they turned into a response."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ._native import current
from ._patches import Patches
from ._requests import Request

_patches = Patches()


def wsgi_route(environ: Any) -> str | None:
    rule = getattr(environ.get("werkzeug.request"), "url_rule", None)
    return rule.rule if rule else None


def asgi_route(scope: Any) -> str | None:
    route = scope.get("route")
    if route is None:
        return None
    # FastAPI keeps the prefixes of included routers beside the route.
    included = scope["fastapi"].get("effective_route_context") if "fastapi" in scope else None
    path: str = included and included.path or route.path
    if "app_root_path" not in scope:
        return path
    # Inside a Mount, whose own template is gone: only the text that it matched is left.
    names = {str(value): f"{{{name}}}" for name, value in scope["path_params"].items() if f"{{{name}" not in path}
    parts = scope["root_path"][len(scope["app_root_path"]):].split("/")
    if hasattr(route, "routes"):
        return f"{path}/{{path}}"
    return "/".join(names.pop(part, part) for part in parts) + path if names.keys() <= set(parts) else path


def _current_request() -> Any:
    tag = current.get()
    return tag.scope._inherited()[2] if tag else None


def _note_error(error: BaseException | None) -> None:
    request: Request | None = _current_request()
    if request and request._open_in and error:
        request.error = getattr(error, "original_exception", None) or error


def _on_error_as_argument(original: Callable[..., object], self: object, error: BaseException, *more: Any) -> object:
    _note_error(error)
    return original(self, error, *more)


def _on_django_error(**_: object) -> None:
    _note_error(sys.exc_info()[1])


def _on_django_resolve(original: Callable[..., Any], handler: object, django_request: object) -> object:
    match = original(handler, django_request)
    if request := _current_request():
        request.route = request.route or f"/{match.route.removeprefix('^')}"
    return match


def watch() -> None:
    """Those that the program has imported."""
    if flask := sys.modules.get("flask"):
        _patches.wrap(flask.Flask, "_find_error_handler", _on_error_as_argument)
    if django := sys.modules.get("django.core.handlers.base"):
        _patches.wrap(django.BaseHandler, "resolve_request", _on_django_resolve)
        _patches.wrap(django.BaseHandler, "process_exception_by_middleware", _on_error_as_argument)
        sys.modules["django.core.signals"].got_request_exception.connect(_on_django_error)
