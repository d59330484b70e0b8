"""Translates a call of a Python function in its place."""

from __future__ import annotations

import ast
import functools
import inspect
import random
from collections.abc import Callable, Hashable
from types import FunctionType

from pyfuse_cl.loops import library, reader, sources
from pyfuse_cl.loops.expressions import Closure, Scope
from pyfuse_cl.loops.statements import Statements
from pyfuse_cl.loops.values import (
    NONE,
    Keywords,
    Known,
    UnsupportedError,
    Value,
    name_of,
    parts,
    tuple_of,
)

_OUR_FILES = (*library.__path__, random.__file__)
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_RETURNED = "return"  # which no variable can be named


class Inlining(Statements):
    may_read: Callable[[str], bool]

    def _do_Return(self, node: ast.Return) -> None:
        if self.scope_.exit is None:
            raise UnsupportedError("`return`")
        self._leave(NONE if node.value is None else self.value(node.value))

    def _leave(self, value: Value) -> None:
        path, value = self.scope_.path, self.kept(value)
        self.stop_if(
            any(isinstance(part, Closure) for part in parts(value)), "a function that is returned"
        )
        self.variables = {key: x for key, x in self.variables.items() if key[0] != path}  # type: ignore[index]
        self.variables[path, _RETURNED] = value
        self.jump(str(self.scope_.exit))

    def _callee(
        self, function: Value, path: tuple[Hashable, ...]
    ) -> tuple[sources.Definition, Scope, Callable[[str], Value | None]]:
        """Its definition, the scope of one call, and its defaults."""
        label = self.label("returned")
        if isinstance(function, Closure):
            node, outer = function.node, function.scope
            self.stop_if(
                any(isinstance(x, ast.Yield | ast.YieldFrom | ast.Global) for x in ast.walk(node)),
                "a generator",
            )
            named = [x.arg for x in node.args.posonlyargs + node.args.args]
            defaults = dict(zip(reversed(named), reversed(function.defaults), strict=False))
            return (
                node,
                Scope(
                    path,
                    frozenset(sources.bound_names(node)),
                    outer.qualname,
                    outer.file,
                    outer.globals,
                    None,
                    outer,
                    label,
                ),
                defaults.get,
            )
        assert isinstance(function, Known) and function.step is not None
        item: FunctionType = function.item
        code, step = item.__code__, function.step
        is_ours = code.co_filename.startswith(_OUR_FILES)
        original = sources.source_of(
            code, item.__globals__, lambda file: is_ours or self.may_read(file)
        )
        found = original and sources.definition(original.tree, code)
        if not found or code.co_flags & _NOT_PLAIN:
            raise UnsupportedError(f"a call of {name_of(function)}")

        def default(name: str) -> Value | None:
            positional = code.co_varnames[: code.co_argcount]
            holder = "__defaults__" if name in positional else "__kwdefaults__"
            key = positional.index(name) - len(positional) if name in positional else name
            try:
                at = self.reader.step(
                    reader.member_of, self.reader.step(reader.attribute_of, step, holder), key
                )
            except (LookupError, TypeError):
                return None
            return (
                self._of_Constant(ast.Constant(self.reader.found[at]))
                if is_ours
                else self.named_at(at)
            )

        space = self.reader.namespace(self.reader.step(reader.attribute_of, step, "__globals__"))
        names, file = (
            frozenset(code.co_varnames + code.co_cellvars),
            None if is_ours else code.co_filename,
        )
        return found, Scope(path, names, code.co_qualname, file, space, step, None, label), default

    def inline(self, function: Value, arguments: list[Value], options: dict[str, Value]) -> Value:
        arguments, options = (
            [self.kept(x) for x in arguments],
            {name: self.kept(x) for name, x in options.items()},
        )
        self.settle()
        identity = id(function.node if isinstance(function, Closure) else function.item.__code__)  # type: ignore[attr-defined]
        calls = [call[2] for call in self.scope_.path]
        self.stop_if(
            calls.count(identity) > (self.scope_.file is None), "a function that calls itself"
        )
        path = (*self.scope_.path, (self.place[1], next(self.ordinals), identity))  # type: ignore[index]
        node, scope, default = self._callee(function, path)
        bound = _bound(node.args, arguments, options, default)
        outer, line, failure = self.scope_, self.line, self.failure
        self.scope_, self.failure = scope, None
        try:
            for name, value in bound.items():
                self._bind((path, name), value)
            with self.scope():
                self.block(_body_of(node))
                if self.is_reached:
                    self._leave(NONE)
        finally:
            self.scope_ = outer
        self.land(str(scope.exit))
        if not self.is_reached:
            raise self.dead_end()
        self.line, self.failure = line, self.failure or failure
        return self.variables.pop((path, _RETURNED))


@functools.lru_cache(maxsize=256)
def _body_of(node: sources.Definition) -> list[ast.stmt]:
    return (
        node.body
        if isinstance(node.body, list)
        else [ast.copy_location(ast.Return(node.body), node)]
    )


def _bound(
    parameters: ast.arguments,
    arguments: list[Value],
    options: dict[str, Value],
    default: Callable[[str], Value | None],
) -> dict[str, Value]:
    positional = [x.arg for x in parameters.posonlyargs + parameters.args]
    bound, spare = dict(zip(positional, arguments, strict=False)), arguments[len(positional) :]
    keywords = {x.arg for x in parameters.args + parameters.kwonlyargs} - bound.keys()
    others = {name: x for name, x in options.items() if name not in keywords}
    is_refused = others.keys() & bound.keys() if parameters.kwarg else others
    if is_refused or (spare and not parameters.vararg):
        raise UnsupportedError(
            f"the option `{', '.join(options)}`" if options else "those arguments"
        )
    for name in [*positional[len(bound) :], *[x.arg for x in parameters.kwonlyargs]]:
        if (value := (name in keywords and options.get(name)) or default(name)) is None:
            raise UnsupportedError(f"a call with no `{name}`")
        bound[name] = value
    if parameters.kwarg:
        bound[parameters.kwarg.arg] = Keywords((), tuple(others.items()))
    return bound | ({parameters.vararg.arg: tuple_of(spare)} if parameters.vararg else {})
