"""Gives a function that a factory made the name under which users, and pickles, find it."""

from collections.abc import Callable
from typing import Any


def named(function: Callable[..., Any], name: str, summary: str | None, within: str = "") -> Any:
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = f"pyfuse_cl{within}", summary
    return function
