"""`print`, or a progress bar's update. The kernel notes the values, and the host shows them."""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import io
from collections.abc import Callable
from typing import Any

PRINTED = "printed"  # the name of the list that a kernel appends to
BAR_METHODS = ("update", "set_description", "set_postfix", "set_postfix_str")  # tqdm's
FORMATTERS = ("format", "round", "str", "repr")  # builtins, which run on the host


def _is_text(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Add | ast.Mod | ast.Mult) and (
            _is_text(node.left) or _is_text(node.right)
        )
    if isinstance(node, ast.Call):
        function = node.func
        is_method = (
            isinstance(function, ast.Attribute)
            and function.attr == "format"
            and _is_text(function.value)
        )
        return is_method or (isinstance(function, ast.Name) and function.id in FORMATTERS)
    return isinstance(node, ast.JoinedStr | ast.FormattedValue) or isinstance(
        getattr(node, "value", None), str
    )


class _Splitter:
    def __init__(self) -> None:
        self.values: list[ast.expr] = []
        self.names: list[ast.Name] = []

    def text(self, node: Any, is_within: bool = False) -> Any:
        """The same, with `values[n]` for each part that is not text."""
        if isinstance(node, ast.Constant):
            return node
        if not (
            _is_text(node) or is_within or isinstance(node, ast.Tuple | ast.keyword | ast.Starred)
        ):
            self.values.append(node)
            return ast.parse(f"values[{len(self.values) - 1}]", mode="eval").body
        found = copy.copy(node)
        for name, part in ast.iter_fields(node):
            if name == "func" and isinstance(part, ast.Name):
                self.names.append(part)
            elif isinstance(part, ast.expr):
                setattr(found, name, self.text(part, name == "func"))
            elif isinstance(part, list):
                setattr(found, name, [self.text(item) for item in part])
        return found


@functools.lru_cache(maxsize=256)
def split(call: ast.Call) -> tuple[list[ast.expr], list[ast.Name], Callable[[Any], str]]:
    """The values that a `print` shows, the builtins that it names, and what makes its text."""
    splitter = _Splitter()
    shown = splitter.text(call, True)
    function = ast.parse("lambda values: 0", mode="eval")
    function.body.body = shown  # type: ignore[attr-defined]
    code = compile(ast.fix_missing_locations(function), "<print>", "eval")
    output = io.StringIO()
    names = {name: getattr(builtins, name) for name in FORMATTERS}
    show = eval(code, {"__builtins__": names | {"print": functools.partial(print, file=output)}})

    def text(values: Any) -> str:
        output.truncate(output.seek(0))
        show(values)
        return output.getvalue()

    return splitter.values, splitter.names, text
