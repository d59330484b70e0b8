"""Translates calls, by what the callee is."""

from __future__ import annotations

import ast
import functools
import inspect
import math
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from pyfuse_cl.loops import (
    array_functions,
    container_functions,
    containers,
    draws,
    functions,
    library,
    reader,
    reductions,
    scalars,
    sources,
)
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.expressions import Closure
from pyfuse_cl.loops.functions import INTRINSICS, REWRITTEN
from pyfuse_cl.loops.inputs import GENERATORS, is_plain_class
from pyfuse_cl.loops.objects import Objects, is_makeable
from pyfuse_cl.loops.operators import OPERATORS, is_instance
from pyfuse_cl.loops.residence import namesake
from pyfuse_cl.loops.values import (
    PYTHON_KINDS,
    Choice,
    Items,
    Keywords,
    Known,
    Method,
    UnsupportedError,
    Value,
    known,
    name_of,
    tuple_of,
)

_AS_OPERATORS = {abs: operator.abs, pow: operator.pow} | {x: x for x in OPERATORS.values()}
_FOLDS = {
    next: "next",
    any: "any",
    all: "all",
    sum: "terms",
    **dict.fromkeys((min, max, list, sorted, set, dict, math.prod), "list"),
}
_signature = functools.cache(inspect.signature)


def _is_among(item: Any, originals: Any) -> bool:
    """It need not be hashable."""
    return any(item is x for x in originals)


def _is_one_loop(call: ast.Call) -> bool:
    """Whether its argument is a comprehension with no test."""
    node = call.args[0] if len(call.args) == 1 and not call.keywords else None
    is_plain = isinstance(node, ast.GeneratorExp | ast.ListComp) and [
        x.ifs for x in node.generators
    ] == [[]]
    return is_plain and not any(isinstance(x, ast.NamedExpr) for x in ast.walk(call))


class Calls(Objects):
    def _of_Call(self, node: ast.Call) -> Value:
        callee = node.func
        if not isinstance(callee, ast.Attribute):
            function = self.value(callee)
        elif self._is_call_of(callee.value, super):
            given = self._values(getattr(callee.value, "args", []))
            function = self.of_super(self.mangled(callee.attr), given)
        else:
            method = functools.partial(self.attribute, self.mangled(callee.attr))
            if isinstance(receiver := self.value(callee.value), Choice):
                arguments, options = self._values(node.args), self._options(node.keywords)
                return self.spread(lambda x: self._apply(method(x), arguments, options), receiver)
            function = method(receiver)
        item = function.item if isinstance(function, Known) else None
        if item is tuple and _is_one_loop(node):
            return self._tuple_of_loop(node.args[0])
        first = node.args[0] if node.args else None
        if _is_among(item, _FOLDS) and isinstance(first, ast.GeneratorExp):
            fold, is_alone = _FOLDS[item], len(node.args) == 1 and not node.keywords
            if fold not in ("list", "terms"):
                self.stop_if(not is_alone, "those arguments")
                return self._of_ListComp(first, fold)
            is_interleaved = item in (min, max) and any(x.arg == "key" for x in node.keywords)
            self.stop_if(is_interleaved, "a generator with a key")
            arguments = [self._of_ListComp(first, fold), *self._values(node.args[1:])]
        elif isinstance(function, Known) and not self._is_callable(item):
            raise UnsupportedError(f"a call of {name_of(function)}")
        elif _is_among(item, (list, sum, min, max, sorted)) and self._is_call_of(first, map):
            self.stop_if(len(node.args) > 1 or bool(node.keywords), "`map`")
            mapped = library.python.terms_of if item is sum else library.python.mapped
            arguments = [self.call(self.pinned(mapped), self._values(first.args), {})]  # type: ignore[union-attr]
        else:
            arguments = self._values(node.args)
        return self._apply(function, arguments, self._options(node.keywords))

    def _apply(self, function: Value, arguments: list[Value], options: dict[str, Value]) -> Value:
        return self.spread(
            lambda callee: self.call(self._for_numpy(callee, arguments), arguments, options),
            function,
        )

    def _is_call_of(self, node: Any, builtin: Any) -> bool:
        is_named = isinstance(node, ast.Call) and getattr(node.func, "id", "") == builtin.__name__
        return (
            is_named
            and not node.keywords
            and getattr(self.value(node.func), "item", None) is builtin
        )

    def _options(self, keywords: list[ast.keyword]) -> dict[str, Value]:
        pairs: list[tuple[str, Value]] = []
        for keyword in keywords:
            x = self.value(keyword.value)
            pairs += [(keyword.arg, x)] if keyword.arg else self._unpacked(x)
        self.stop_if(len(dict(pairs)) < len(pairs), "an option that is given twice")
        return dict(pairs)

    def _unpacked(self, x: Value) -> list[tuple[str, Value]]:
        if isinstance(x, Keywords):
            return list(x.pairs)
        if not isinstance(x, Known) or type(x.item) is not dict or x.step is None:
            raise UnsupportedError("`**` in a call")
        names = self.fixed(self.named_at(self.reader.step(reader.applied, x.step, tuple)))
        return [(name, self.subscript(False, x, known(name))) for name in names]

    def _tuple_of_loop(self, node: Any) -> Value:
        each = Closure((), sources.for_one_item(node), self.scope_)
        items = self.call(self.pinned(tuple), [self.value(node.generators[0].iter)], {})
        self.stop_if(not isinstance(items, Items), "a tuple whose length varies")
        return tuple_of([self.inline(each, [x], {}) for x in getattr(items, "items", ())])

    def _for_numpy(self, function: Value, arguments: list[Value]) -> Value:
        """Our own functions stand for NumPy's. All that the loop makes is then to be ours."""
        item = function.receiver if isinstance(function, Method) else function
        if self.scope_.file is None or not isinstance(item, Known):
            return function
        if original := namesake(item.item):
            self.lessons.namespaces.add("pyfuse_cl")
            return self.pinned(original)
        home = getattr(item.item, "__module__", None) or type(item.item).__module__
        is_given_one = any(
            isinstance(x, Grid) or getattr(x, "kind", int) not in (*PYTHON_KINDS, list, tuple)
            for x in arguments
        )
        is_maker = (
            any(item.item is x for x in (np.array, np.asarray))
            or isinstance(function, Method)
            or isinstance(item.item, type)
        )
        if (home.startswith("numpy") and (is_maker or not is_given_one)) or (
            (item.item is isinstance or item.item is type) and is_given_one
        ):
            self.lessons.namespaces.add("numpy")
        return function

    def _is_callable(self, item: Any) -> bool:
        """So that a report blames `print`, and not the text that it is given."""
        if type(item) in (FunctionType, functools.partial, np.ufunc) or is_plain_class(type(item)):
            return True
        return is_makeable(item) or _is_among(item, (*INTRINSICS, *REWRITTEN, *_AS_OPERATORS))

    def call(self, function: Value, arguments: list[Value], options: dict[str, Value]) -> Value:
        if isinstance(function, Method):
            return self._call_method(function.function, function.receiver, arguments, options)
        if isinstance(function, Closure):
            return self.inline(function, arguments, options)
        if is_instance(function):
            method = self._class_attribute("__call__", functions.type_of(function), function)
            return self.call(method, arguments, options)
        if not isinstance(function, Known) or not self._is_callable(function.item):
            raise UnsupportedError(f"a call of {name_of(function)}")
        if type(function.item) is functools.partial:
            inner, first, given = [
                self.named_at(self.reader.step(reader.attribute_of, function.step or 0, name))
                for name in ("func", "args", "keywords")
            ]
            arguments = [*container_functions.tuple_from(self, first).items, *arguments]
            return self._apply(inner, arguments, dict(self._unpacked(given)) | options)
        if is_makeable(function.item):
            return self.instance(function.item, arguments, options)
        if function.item is dict and options and not arguments:
            return self.dict_of([(known(name), self.kept(x)) for name, x in options.items()])
        if function.item in (len, bool) and len(arguments) == 1 and not options:
            return (
                self._truth(arguments[0])
                if function.item is bool
                else self.spread(self._length, *arguments)
            )
        if function.item is np.matmul and len(arguments) == 2 and not options:
            return self.operate(
                operator.matmul,
                *[self.spread(functools.partial(functions.grid, self), x) for x in arguments],
            )
        if isinstance(function.item, np.ufunc):
            return self._intrinsic(
                functools.partial(array_functions.ufunc_call, function.item), arguments, options
            )
        if function.item in (min, max) and len(arguments) > 1 and not options:
            return self._extreme(function.item is max, arguments)
        if (
            function.item in _AS_OPERATORS
            and not options
            and len(arguments)
            == (1 if function.item in (abs, operator.neg, operator.pos, operator.invert) else 2)
        ):
            return self.operate(_AS_OPERATORS[function.item], *arguments)
        return self._call_original(function.item, function, arguments, options)

    def _length(self, x: Value) -> Value:
        return self.special("__len__", x) or INTRINSICS[len](self, x)

    def _call_original(
        self, original: Any, function: Value, arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        if original is np.diag and [len(getattr(x, "shape", ())) for x in arguments] == [2]:
            original = np.diagonal
        if original in INTRINSICS:
            return self._intrinsic(INTRINSICS[original], arguments, options)
        if original in REWRITTEN:
            return self.inline(self.pinned(REWRITTEN[original]), arguments, options)
        if type(original) is not FunctionType:
            raise UnsupportedError(f"a call of `{getattr(original, '__name__', original)}`")
        return self.inline(function, arguments, options)

    def _call_method(
        self, function: Any, x: Value, arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        if not isinstance(function, str):
            return self.call(function, [x, *arguments], options)
        if containers.is_mapping(x):
            return self.call_of_mapping(function, x, arguments, options)
        if isinstance(x, Known) and x.item is np.ndarray:
            self.stop_if(not arguments or not isinstance(arguments[0], Grid), "those arguments")
            x, *arguments = arguments
        if isinstance(x, Known) and isinstance(x.item, np.ufunc):
            if function == "outer" and len(arguments) == 2 and not options:
                return reductions.outer(
                    self, x.item, *[functions.array(self, x) for x in arguments]
                )
            if function == "reduce" and x.item in array_functions.FOLDS.values():
                axis = {} if arguments[1:] else {"axis": functions.ZERO}
                fold = functools.partial(array_functions.reduce, x.item)
                return self._intrinsic(fold, arguments, axis | options)
            self.stop_if(function not in ("accumulate", "at"), f"`{x.item.__name__}.{function}`")
        if isinstance(x, Known) and type(x.item) in GENERATORS and x.step is not None:
            stream = self.named_at(self.reader.step(draws.stream_of, x.step))
            self.stop_if(
                function.startswith("_") or function in ("save", "state", "bits"), f"`{function}`"
            )
            return self.call(self.attribute(function, stream), arguments, options)
        original = operator.index if function == "__index__" else function
        return self._call_original(original, x, [x, *arguments], options)

    def _intrinsic(
        self, function: Callable[..., Value], arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        try:
            _signature(getattr(function, "func", function)).bind(
                *getattr(function, "args", ()), self, *arguments, **options
            )
        except TypeError:
            raise UnsupportedError(
                f"the option `{', '.join(options)}`" if options else "those arguments"
            ) from None
        count = len(arguments)

        def call(*values: Value) -> Value:
            return function(
                self, *values[:count], **dict(zip(options, values[count:], strict=True))
            )

        if function in container_functions.ITERATORS:
            return call(*arguments, *options.values())
        return self.spread(call, *arguments, *options.values())

    def _extreme(self, is_greatest: bool, arguments: list[Value]) -> Value:
        best, *rest = map(self.kept, arguments)
        for x in rest:
            wins = self._truth(self.operate(operator.gt if is_greatest else operator.lt, x, best))
            best = self.choose(
                [
                    (scalars.truth(wins), functools.partial(self.kept, x)),
                    (True, functools.partial(self.kept, best)),
                ]
            )
        return best
