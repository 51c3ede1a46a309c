"""Wraps other modules' functions, for the events that they offer no hook for."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any


class Patches:
    def __init__(self) -> None:
        self._made: dict[tuple[object, str], tuple[object, object]] = {}

    def wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        """`around` gets the original, and then the arguments. Does nothing a second time, or with no original."""
        original = getattr(owner, name, None)
        if original is None or (owner, name) in self._made:
            return

        @functools.wraps(original)
        def wrapper(*arguments: Any, **keywords: Any) -> Any:
            return around(original, *arguments, **keywords)

        if inspect.ismodule(owner):
            wrapper.__module__ = owner.__name__  # where pickle will look for it
        self._made[owner, name] = original, wrapper
        setattr(owner, name, wrapper)

    def undo(self) -> None:
        """A wrapper that has since been wrapped in turn stays."""
        for (owner, name), (original, wrapper) in list(self._made.items()):
            if getattr(owner, name) is wrapper:
                setattr(owner, name, original)
                del self._made[owner, name]
