"""What the host knows of values, and the exact arithmetic that it does on single numbers.

A number here is Python's, and is just what an element of its dtype holds. Whatever Python would not
work out as the device does, such as a division by zero or an integer that wraps, is left to it.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyfuse_cl.graph import DType
from pyfuse_cl.operation import Structure
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import DTYPES, FLOAT16, INTEGER_RANGES
from pyfuse_cl.stream.values import Mirror, Value
from pyfuse_cl.thresholds import MIRRORED_BYTES

_FLOAT32 = struct.Struct("=f")


class Holder:
    """How a dtype holds a number."""

    def __init__(self, dtype: DType) -> None:
        self.is_bool, self.is_float = dtype.kind == "b", dtype.kind == "f"
        self.narrow = dtype.itemsize < 8
        self.low, self.high = INTEGER_RANGES.get(dtype, (-(2**53), 2**53))

    def held(self, number: Any) -> Any:
        """The number cast to the dtype, or None if that is better left to the device."""
        if self.is_bool:
            return bool(number)
        if not self.is_float:
            if type(number) is not int:
                number = int(number) if math.isfinite(number) else self.high + 1
            return number if self.low <= number <= self.high else None
        if type(number) is not float:
            if isinstance(number, np.generic):
                number = number.item()
            if type(number) is not float and not self.low <= number <= self.high:
                return None  # It would be rounded twice.
            number = float(number)
        if not self.narrow:
            return number
        try:
            return _FLOAT32.unpack(_FLOAT32.pack(number))[0]
        except OverflowError:
            return None


HOLDERS = {dtype: Holder(dtype) for dtype in DTYPES if dtype is not FLOAT16}


COMPARISONS: dict[str, Callable[..., Any]] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_ANY = COMPARISONS | {
    "add": operator.add,
    "multiply": operator.mul,
    "abs": abs,
    "maximum": lambda a, b: a if a > b or a != a else b,
    "minimum": lambda a, b: a if a < b or a != a else b,
    "logical_and": lambda a, b: bool(a and b),
    "logical_or": lambda a, b: bool(a or b),
    "logical_not": operator.not_,
    "where": lambda condition, a, b: a if condition else b,
}
_NUMBERS = _ANY | {
    "subtract": operator.sub,
    "negative": operator.neg,
    "positive": operator.pos,
    "square": lambda a: a * a,
}
_BITS = {"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor}
_DIVISIONS = {"floor_divide": operator.floordiv, "remainder": operator.mod}
# Rounding any of these to float64 and then to float32 gives what rounding once would.
_FLOATS = _NUMBERS | {
    "divide": operator.truediv,
    "reciprocal": lambda a: 1 / a,
    "sqrt": math.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "isnan": math.isnan,
    "isinf": math.isinf,
    "isfinite": math.isfinite,
}
_INTEGERS = _NUMBERS | _BITS | _DIVISIONS
_FUNCTIONS: dict[str, Mapping[str, Any]] = {
    "b": _ANY | _BITS | {"bitwise_invert": operator.not_},
    "i": _INTEGERS,
    "u": _INTEGERS,
    "f": _FLOATS,
}


class ConstantFolder:
    """How the host does the ops of one structure."""

    def __init__(self, structure: Structure) -> None:
        op, dtypes = structure.op, structure.dtypes
        self.holders = tuple([HOLDERS.get(dtype) for dtype in dtypes])
        self.casts = tuple(map(operator.is_not, structure.sources, dtypes))
        self.result = HOLDERS.get(structure.dtype)
        self.function: Any = None  # for a copy
        self.exact = self.result is not None and None not in self.holders
        if op is not None:
            wide = _DIVISIONS if dtypes[0].itemsize == 8 else {}
            self.function = _FUNCTIONS[dtypes[0].kind].get(op.name, wide.get(op.name))
            self.exact = self.exact and self.function is not None and OPS.get(op.name) is op

    def operand(self, place: int, number: Any) -> Any:
        """A number as the op takes it, or None."""
        holder = self.holders[place]
        if number is None or holder is None:
            return None
        return holder.held(number) if self.casts[place] is True else number

    def apply(self, a: Any, b: Any, c: Any) -> Any:
        """The op of what `operand` gave, or None."""
        count = len(self.holders)
        try:
            if count == 2:
                a = self.function(a, b)
            elif count == 3:
                a = self.function(a, b, c)
            elif self.function is not None:
                a = self.function(a)
        except (ZeroDivisionError, ValueError):
            return None
        result = self.result
        assert result is not None
        return result.held(a)


def folder_of(structure: Structure) -> ConstantFolder:
    if structure.folder is None:
        structure.folder = ConstantFolder(structure)
    folder: ConstantFolder = structure.folder
    return folder


def mirror_of(value: Value) -> Mirror | None:
    """A small array that was filled with one number is known, though nobody has asked before."""
    operation = value.operation
    if value.mirror is None and operation is not None and operation.structure.name == "fill":
        small = value.nbytes <= MIRRORED_BYTES and not value.checks
        if (
            small
            and (number := fold(operation.structure, value.inputs, value.offsets, 0)) is not None
        ):
            value.mirror = Mirror(0, np.full(value.size, number, value.dtype))
    return value.mirror


def element(value: Value, offset: int) -> Any:
    """An element, if the host has it."""
    if value.number is not None:
        return value.number
    mirror = value.mirror
    if mirror is None and value.operation is not None:
        mirror = mirror_of(value)
    if mirror is not None and 0 <= offset - mirror.start < mirror.count:
        return mirror.items[offset - mirror.start]
    return None


def fold(
    structure: Structure, inputs: tuple[Any, ...], offsets: tuple[int, ...], depth: int
) -> Any:
    """The result of a map of single elements, or None. It looks `depth` pending ops back."""
    folder = folder_of(structure)
    if not folder.exact:
        return None
    a = b = c = None
    for place in range(len(inputs)):
        number = inputs[place]
        if type(number) is Value:
            source: Value = number
            number = element(source, offsets[place])
            if number is None and depth and is_foldable(source):
                assert source.operation is not None
                number = fold(source.operation.structure, source.inputs, source.offsets, depth - 1)
        number = folder.operand(place, number)
        if number is None:
            return None
        if place == 0:
            a = number
        elif place == 1:
            b = number
        else:
            c = number
    return folder.apply(a, b, c)


def fold_pair(structure: Structure, a: Any, b: Any) -> Any:
    """`fold` of two numbers, either of which may be None."""
    folder = folder_of(structure)
    if not folder.exact:
        return None
    a, b = folder.operand(0, a), folder.operand(1, b)
    return None if a is None or b is None else folder.apply(a, b, None)


def is_foldable(value: Value) -> bool:
    """Whether it is pending, and the host could work it out from its inputs' elements."""
    operation = value.operation
    if operation is None or not operation.structure.is_scalar_map or value.checks:
        return False
    return folder_of(operation.structure).exact


def pass_mirror_on(old: Value, new: Value, offset: int, number: Any) -> None:
    """`new` is `old` with one element written."""
    mirror = mirror_of(old)
    if mirror is None or new.operation is None:
        return
    number = folder_of(new.operation.structure).operand(1, number)
    if number is not None:
        old.mirror = None
        if 0 <= offset - mirror.start < mirror.count:
            mirror.items[offset - mirror.start] = number
        new.mirror = mirror


def span_of(value: Value) -> tuple[int, int, bool] | None:
    """Bounds on the integers of a value, and whether they all differ, if the host can tell."""
    if value.span is None and not value.exposed:
        mirror = value.mirror
        if value.number is not None:
            value.span = (value.number, value.number, True)
        elif mirror is not None and mirror.count == value.size:
            host = mirror.host
            rising = bool((host[1:] > host[:-1]).all())
            ends = (host[0], host[-1]) if rising else (host.min(), host.max())
            value.span = (int(ends[0]), int(ends[1]), rising)
    return value.span
