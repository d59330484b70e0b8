"""Translates operators, comparisons and conditions."""

from __future__ import annotations

import ast
import functools
import operator
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.loops import (
    array_functions,
    arrays,
    container_functions,
    containers,
    functions,
    library,
    scalars,
)
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.expressions import Expressions
from pyfuse_cl.loops.flow import Condition
from pyfuse_cl.loops.functions import FALSE, TRUE
from pyfuse_cl.loops.inputs import is_plain_class
from pyfuse_cl.loops.values import (
    NONE,
    PYTHON_KINDS,
    Items,
    Known,
    Letter,
    Number,
    Stored,
    UnsupportedError,
    Value,
    constant,
    known,
    name_of,
    options,
    parts,
    tuple_of,
)

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.MatMult: operator.matmul, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.BitXor: operator.xor, ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Eq: operator.eq, ast.NotEq: operator.ne,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}  # fmt: skip
_CONVERTING = (  # A NumPy scalar makes an array of a list for these.
    operator.add, operator.sub, operator.truediv, operator.lt, operator.le, operator.eq,
    operator.ne, operator.gt, operator.ge,
)  # fmt: skip
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


class Operators(Expressions):
    def special(self, name: str, x: Value, *arguments: Value) -> Value | None:
        raise NotImplementedError

    def has_method(self, kind: type, name: str) -> bool:
        raise NotImplementedError

    def has_key(self, x: Value, key: Value) -> Number:
        raise NotImplementedError

    def test(self, node: ast.expr) -> Condition:
        if isinstance(node, ast.BoolOp):
            return scalars.truth(
                self._truth(self._either(node, 0, lambda x: scalars.boolean(self, self.test(x))))
            )
        return scalars.truth(self._truth(self.value(node)))

    def _truth(self, value: Value) -> Number:
        def of_one(x: Value) -> Value:
            found = self.special("__bool__", x) or self.special("__len__", x)
            if found:
                return self._truth(found)
            return TRUE if is_instance(x) else functions.truth(self, x)

        return functions.scalar(self.spread(of_one, value))

    def _of_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self._negated(self.test(node.operand))
        return self.operate(OPERATORS[type(node.op)], self.value(node.operand))

    def _negated(self, test: Condition) -> Value:
        return scalars.boolean(self, not test if isinstance(test, bool) else f"!({test})")

    def _of_BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def operate(self, function: Any, *operands: Value) -> Value:
        given = [x for operand in operands for x in options(operand)]
        are_texts = all(isinstance(x, Known) and isinstance(x.item, str | None) for x in given)
        if are_texts and len(given) > 2 and function in (operator.eq, operator.ne):
            return scalars.operate(self, function, *map(self._text_number, operands))
        return self.spread(functools.partial(self._operate, function), *operands)

    def _text_number(self, x: Value) -> Number:
        """One that equal strings share, so that code is not written for each pair."""
        texts = self.lessons.text_numbers
        numbered = lambda text: constant(texts.setdefault(self.fixed(text), len(texts)))  # noqa: E731
        return scalars.numbered(self, x, list(map(numbered, options(x))))

    def _operate(self, function: Any, *operands: Any) -> Value:
        if all(isinstance(x, Number) for x in operands) and function is not operator.matmul:
            return scalars.operate(self, function, *operands)
        if any(map(is_instance, operands)):
            return self._by_method(function, *operands)
        kinds = [getattr(x, "kind", None) for x in operands]
        has_scalar = any(isinstance(x, Number) and x.kind not in PYTHON_KINDS for x in operands)
        is_converted = has_scalar and function in _CONVERTING and bool({list, tuple} & {*kinds})
        if is_converted or any(isinstance(x, Grid) for x in operands):
            if function is operator.matmul:
                if any(len(getattr(x, "shape", ())) == 3 for x in operands):
                    return self.call(self.pinned(library.linear.products), [*operands], {})
                return array_functions.ufunc_call(np.matmul, self, *operands)
            given = [containers.operand(self, x) for x in operands]
            if function is operator.pow and isinstance(operands[0], Grid):
                return arrays.power(self, *given)
            return arrays.elementwise(self, scalars.UFUNCS[function], given)
        are_alike = all(isinstance(x, Items) and x.kind is operands[0].kind for x in operands)
        if are_alike and scalars.UFUNCS.get(function) in scalars.COMPARISONS:
            return self._in_order(function, operands[0].items, operands[1].items)
        if function in (operator.eq, operator.ne):
            is_equal = self._equal(*operands)
            return is_equal if function is operator.eq else self._negated(scalars.truth(is_equal))
        if (
            function is operator.add
            and kinds == [tuple, tuple]
            and all(isinstance(x, Items) for x in operands)
        ):
            return tuple_of(operands[0].items + operands[1].items)
        if function is operator.add and kinds == [list, list]:
            found = containers.list_of(self, containers.sequence(self, operands[0]))
            container_functions.extend(self, found, operands[1])
            return found
        if function is operator.mul and {*kinds} in ({list, int}, {list, np.int64}):
            items = containers.sequence(self, operands[kinds.index(list)])
            times = operands[1 - kinds.index(list)]
            found = containers.new_list(self)
            with self.counted(self.clamp(times.atom, 0)):
                containers.extend(self, found, items)
            return found
        raise UnsupportedError(f"`{function.__name__}` of {' and '.join(map(name_of, operands))}")

    def _by_method(self, function: Any, left: Any, *right: Any) -> Value:
        """An operator of the user's own class."""
        name, kinds = function.__name__.strip("_"), set(map(functions.type_of, (left, *right)))
        mirrored = f"__{_MIRRORED.get(name, f'r{name}')}__"
        if right and is_instance(right[0]) and len(kinds) > 1:
            ours, theirs = functions.type_of(left), functions.type_of(right[0])
            is_overruled = issubclass(theirs, ours) and self.has_method(theirs, mirrored)
            is_plain = is_instance(left) or ours in (*PYTHON_KINDS, type(None))
            self.stop_if(is_overruled or not is_plain, f"`{name}` of {name_of(left)} and an object")
        found = self.special(f"__{name}__", left, *right) if is_instance(left) else None
        if not found and right and is_instance(right[0]):
            found = self.special(mirrored, right[0], left)
        if not found and function is operator.ne:
            return self._negated(
                scalars.truth(self._truth(self._operate(operator.eq, left, *right)))
            )
        if (
            not found
            and function is operator.eq
            and all(x == NONE or is_instance(x) for x in (left, *right))
        ):
            return self._same(left, right[0])
        if not found:
            raise UnsupportedError(f"`{name}` of {name_of(left)}")
        return found

    def _in_order(self, function: Any, left: tuple[Value, ...], right: tuple[Value, ...]) -> Value:
        """Compares tuples, by the first items that differ."""
        if not left or not right:
            return constant(function(len(left), len(right)))
        if function in (operator.eq, operator.ne) and len(left) == len(right):
            wholes: Any = [scalars.as_whole(self, x) for x in (*left, *right)]
            if None not in wholes and any(x.constant is None for x in wholes):
                pairs = zip(wholes, wholes[len(left) :], strict=False)
                is_same = " && ".join([f"{a.atom} == {b.atom}" for a, b in pairs])
                return (
                    scalars.boolean(self, is_same)
                    if function is operator.eq
                    else self._negated(is_same)
                )
        a, b = left[0], right[0]
        is_nan = scalars.truth(self._truth(self.operate(operator.ne, a, a)))
        has_arrays = any(isinstance(part, Grid) for x in (a, b) for part in parts(x))
        self.stop_if(has_arrays or is_nan, "an array or a NaN in tuples that are compared")
        differ = scalars.truth(self._truth(self.operate(operator.ne, a, b)))
        decided = constant(function is operator.ne)
        return self.choose(
            [
                (
                    differ,
                    lambda: (
                        decided
                        if function in (operator.eq, operator.ne)
                        else self.operate(function, a, b)
                    ),
                ),
                (True, lambda: self._in_order(function, left[1:], right[1:])),
            ]
        )

    def _equal(self, left: Any, right: Any) -> Number:
        if isinstance(left, Letter) or isinstance(right, Letter):
            codes = [x.atoms[0] if isinstance(x, Letter) else _code_of(x) for x in (left, right)]
            return scalars.boolean(self, "{} == {}".format(*codes))
        if getattr(left, "kind", None) is getattr(right, "kind", None) is list:
            return self._truth(self.call(self.pinned(library.python.are_equal), [left, right], {}))
        literals = [isinstance(x, Known) and x.step is None for x in (left, right)]
        kinds = {type(getattr(x, "item", 0)) for x in (left, right)}
        if (
            all(literals)
            or kinds == {type}
            or (any(literals) and type in kinds and int not in kinds)
        ):
            return constant(bool(left.item == right.item))
        if NONE in (left, right) and any(isinstance(x, Number | Items) for x in (left, right)):
            return FALSE
        kinds = {functions.type_of(left), functions.type_of(right)}
        if len(kinds) > 1 and kinds <= {*PYTHON_KINDS, str, np.str_, tuple, list, type(None)}:
            self.stop_if(kinds == {str, np.str_}, "`==` of those strings")
            return FALSE
        raise UnsupportedError(f"`==` of {name_of(left)} and {name_of(right)}")

    def _same(self, left: Value, right: Value) -> Value:
        if isinstance(left, Stored) and isinstance(right, Stored):
            return scalars.boolean(self, f"{left.atoms[0]} == {right.atoms[0]}")
        if NONE in (left, right) or known(...) in (left, right):
            return constant(left == right)
        are_named = isinstance(left, Known) and isinstance(right, Known)
        if are_named and isinstance(left.item, type | np.ufunc):  # type: ignore[attr-defined]
            return constant(self.fixed(left) is self.fixed(right))
        if isinstance(left, Known) and isinstance(right, Known) and is_instance(left):
            return constant(
                is_instance(right) and self.namespace_of(left) == self.namespace_of(right)
            )
        for a, b in ((left, right), (right, left)):
            if isinstance(a, Number) and a.kind is bool:
                is_bool = isinstance(b, Number) and b.kind is bool
                return self.operate(operator.eq, a, b) if is_bool else FALSE
        raise UnsupportedError("`is`")

    def _within(self, item: Value, container: Value) -> Value:
        if containers.is_mapping(container) and getattr(container, "kind", None) is not deque:
            return self.has_key(container, item)
        if is_instance(container) and (found := self.special("__contains__", container, item)):
            return self._truth(found)
        if container_functions.is_text(container) and not isinstance(item, Letter):
            text, within = self.fixed(item), self.fixed(container)
            self.stop_if(not isinstance(text, str), "`in` of that")
            return constant(text in within)
        both = (item, *container.items) if isinstance(container, Items) else (container,)
        are_literals = all(isinstance(x, Known) and not is_instance(x) for x in both)
        are_integers = all(type(getattr(x, "constant", None)) is int for x in both)
        if both[1:] and (are_literals or are_integers):
            return constant(TRUE in [self._operate(operator.eq, x, item) for x in both[1:]])
        return self.call(self.pinned(library.python.contains), [container, item], {})

    def on_item(self, access: Callable[..., Value], container: Value, *given: Value) -> Value:
        """For each type of a container and of its index. A table takes keys of any at once."""

        def of_one(x: Value) -> Value:
            is_table = isinstance(x, Stored) and x.family in self.lessons.tables
            return access(x, *given) if is_table else self.spread(access, x, *given)

        return self.spread(of_one, container)

    def _compared(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        if type(op) in OPERATORS:
            return self.operate(OPERATORS[type(op)], left, right)
        if isinstance(op, ast.Is | ast.IsNot):
            found = self.spread(self._same, left, right)
        else:
            found = self.on_item(lambda container, item: self._within(item, container), right, left)
        return (
            found
            if isinstance(op, ast.Is | ast.In)
            else self._negated(scalars.truth(self._truth(found)))
        )

    def _comparator(self, op: ast.cmpop, node: ast.expr) -> Value:
        """What is only searched need not be made."""
        if isinstance(op, ast.In | ast.NotIn):
            if isinstance(node, ast.Set) and all(
                type(getattr(x, "value", None)) in (int, str) for x in node.elts
            ):
                return self._of_Tuple(node)
            is_view = isinstance(node, ast.Call) and not node.args and not node.keywords
            method = getattr(node, "func", None)
            if is_view and isinstance(method, ast.Attribute) and method.attr == "keys":
                found = self.value(method.value)
                self.stop_if(
                    not all(map(container_functions.is_any_dict, options(found))), "`keys` of that"
                )
                return found
        return self.value(node)

    def _of_Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, place: int) -> Value:
            right = self._comparator(node.ops[place], node.comparators[place])
            if place + 1 == len(node.ops):
                return self._compared(node.ops[place], left, right)
            right = self.kept(right)
            found = self.kept(self._compared(node.ops[place], left, right))
            holds = scalars.truth(self._truth(found))
            return self.choose([(holds, lambda: chain(right, place + 1)), (True, lambda: found)])

        return chain(self.value(node.left), 0)

    def _either(self, node: ast.BoolOp, place: int, evaluate: Callable[[ast.expr], Value]) -> Value:
        first = self.kept(evaluate(node.values[place]))
        if place + 1 == len(node.values):
            return first
        holds, is_and = scalars.truth(self._truth(first)), isinstance(node.op, ast.And)
        decided = (
            constant(not is_and) if isinstance(first, Number) and first.kind is bool else first
        )
        sides = [lambda: decided, lambda: self._either(node, place + 1, evaluate)]
        return self.choose([(holds, sides[is_and]), (True, sides[not is_and])])

    def _of_BoolOp(self, node: ast.BoolOp) -> Value:
        return self._either(node, 0, self.value)

    def _of_IfExp(self, node: ast.IfExp) -> Value:
        arms = [
            (self.test(node.test), lambda: self.value(node.body)),
            (True, lambda: self.value(node.orelse)),
        ]
        return self.choose(arms)


def is_instance(x: Value) -> bool:
    """Of a class that was written in Python."""
    if isinstance(x, Known):
        return x.step is not None and is_plain_class(type(x.item))
    return isinstance(x, Stored) and is_plain_class(x.kind)


def _code_of(x: Value) -> int:
    if getattr(x, "kind", None) in (*PYTHON_KINDS, tuple):
        return -1
    if not isinstance(x, Known) or x.step is not None:
        raise UnsupportedError(f"`==` of a character and {name_of(x)}")
    return ord(x.item) if isinstance(x.item, str) and len(x.item) == 1 else -1
