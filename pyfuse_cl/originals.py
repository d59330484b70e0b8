"""The code that a function had before `run` rewrote it, for those who read bytecode."""

from __future__ import annotations

import ast
import functools
import warnings
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

TABLE_PREFIX = "__pyfuse_"
"""Of the global names that rewritten code uses. One is a list that starts with an `Original`."""


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


class Original:
    """A module's or a cell's source, as it was when it was run."""

    def __init__(self, source: bytes | str | ast.Module) -> None:
        self._source, self._compiled = source, list[CodeType]()

    def __reduce__(self) -> Any:
        return bool, ()  # A function that is pickled by value needs nothing of ours to load.

    @functools.cached_property
    def tree(self) -> ast.Module:
        if isinstance(self._source, ast.Module):
            return self._source
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(self._source)

    def code_for(self, rewritten: CodeType) -> CodeType:
        if not self._compiled:
            path, flags = rewritten.co_filename, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            with warnings.catch_warnings(action="ignore"):  # They have been shown once.
                self._compiled += _nested(compile(self._source, path, "exec", flags, True))
        place, spans = (rewritten.co_name, rewritten.co_firstlineno), set(rewritten.co_positions())
        namesakes = [
            code for code in self._compiled if (code.co_name, code.co_firstlineno) == place
        ]
        # Two lambdas may share a line.
        return min(namesakes, key=lambda code: len(set(code.co_positions()) - spans))


def original_of(code: CodeType, scope: Mapping[str, Any]) -> Original | None:
    """`scope` is the function's globals. None if the code was not rewritten."""
    for part in _nested(code):
        for name in part.co_names:
            table = scope.get(name) if name.startswith(TABLE_PREFIX) else None
            if type(table) is list and table[0]:
                return table[0]  # type: ignore[no-any-return]
            if isinstance(original := getattr(table, "original", None), Original):  # of a loop
                return original
    return None


def original_code(code: CodeType, scope: Mapping[str, Any]) -> CodeType:
    original = original_of(code, scope)
    return code if original is None else original.code_for(code)
