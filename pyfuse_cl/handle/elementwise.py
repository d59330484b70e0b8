"""Records elementwise functions, with NumPy's promotion, broadcasting and result order."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pyfuse_cl.graph import Instruction, Kind, Operand, instruction
from pyfuse_cl.handle import complex_elementwise, pairs
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, arranged, pointwise_recipe, result_role
from pyfuse_cl.handle.storage import cast, fill, tape_of, wrap
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.layout import broadcast, broadcast_shapes, iteration_order, storage_order
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import (
    BOOL,
    INT64,
    INTEGER_RANGES,
    SCALAR_TYPES,
    UINT64,
    DType,
    Promotable,
    cast_scalar,
    common_dtype,
    loop_dtypes,
)
from pyfuse_cl.stream import record, require

_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_SIMPLE_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal", 1: "positive"}
_READY = frozenset({Array, *SCALAR_TYPES})
_UNDERSTOOD = (Array, int, float, complex, np.generic, np.ndarray, list, tuple, range)


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    """An elementwise function, resolved for operands of given forms and scalar types."""

    instruction: Instruction
    form: Form
    dtypes: tuple[DType, ...]  # what the operands are cast to
    direct: bool  # the instruction says it all, provided that a Python int is in the range below
    lowest: int
    highest: int
    is_complex: bool = False  # then it is several real calls, and the instruction means nothing


@lru_cache(maxsize=CACHE_SIZE)
def resolve(name: str, *operands: Form | type) -> Call:
    """The call for these operands, of which at least one is an array."""
    forms = [operand for operand in operands if isinstance(operand, Form)]
    float64 = forms[0].float64
    kinds = tuple(x.dtype if isinstance(x, Form) else SCALAR_TYPES[x] for x in operands)
    *dtypes, result = _signature(name, kinds, float64)
    shape = broadcast_shapes(*[form.shape for form in forms])
    order = iteration_order(shape, [broadcast(form.layout, shape) for form in forms])
    role = Role.ARRAY if name == "where" else result_role(shape)
    if any(np.dtype(kind).kind == "c" for kind in kinds):
        complex_elementwise.check_defined(name)
        form = pairs.new_form(result, shape, order, float64, role)
        return Call(instruction(Kind.EMPTY, BOOL, (0,)), form, tuple(dtypes), False, 0, 0, True)
    reads = [
        Operand(dtype, operand.layout if isinstance(operand, Form) else None)
        for operand, dtype in zip(operands, dtypes, strict=True)
    ]
    recipe = pointwise_recipe(result, shape, order, reads, float64, role, op=OPS[name])

    direct = recipe.form.size > 0 and not _mixes_signs(name, dtypes)
    direct &= not (name == "pow" and result.kind == "i")
    lowest, highest = INTEGER_RANGES[INT64]
    for operand, kind, dtype in zip(operands, kinds, dtypes, strict=True):
        if operand is int:
            lowest, highest = INTEGER_RANGES.get(dtype, (lowest, highest))
        if not isinstance(operand, Form) and dtype is BOOL and kind is not BOOL:
            direct = False
    return Call(recipe.instruction, recipe.form, tuple(dtypes), direct, lowest, highest)


def _signature(name: str, kinds: tuple[Promotable, ...], float64: bool) -> tuple[DType, ...]:
    ufunc = OPS[name].ufunc
    if ufunc is None:
        assert name == "where"
        dtype = common_dtype(kinds[1:], float64)
        return BOOL, dtype, dtype, dtype
    if name in _COMPARISONS and any(kind is int for kind in kinds):
        dtype = common_dtype(kinds, float64)
        return dtype, dtype, BOOL
    return loop_dtypes(ufunc, kinds, float64)


def _mixes_signs(name: str, dtypes: list[DType] | tuple[DType, ...]) -> bool:
    return name in _COMPARISONS and dtypes[0] is not dtypes[1]


def unary(name: str, x: object) -> Array:
    if type(x) is Array:
        call = resolve(name, x._form)
        if call.direct:
            cell = x._cell
            return wrap(record(cell.tape, call.instruction, (cell,)), call.form)
    return apply(name, x)


def binary(name: str, left: Any, right: Any, defer: bool = False) -> Array:
    """With `defer`, gives `NotImplemented` for a foreign operand, as an operator must."""
    if type(left) is Array:
        cell = left._cell
        kind: type = type(right)
        if kind is Array:
            call = resolve(name, left._form, right._form)
            if call.direct:
                return wrap(record(cell.tape, call.instruction, (cell, right._cell)), call.form)
        elif kind in SCALAR_TYPES:
            call = resolve(name, left._form, kind)
            if call.direct and (kind is not int or call.lowest <= right <= call.highest):
                return wrap(record(cell.tape, call.instruction, (cell, right)), call.form)
    elif type(right) is Array and (kind := type(left)) in SCALAR_TYPES:
        call = resolve(name, kind, right._form)
        if call.direct and (kind is not int or call.lowest <= left <= call.highest):
            cell = right._cell
            return wrap(record(cell.tape, call.instruction, (left, cell)), call.form)
    if defer and (is_foreign(left) or is_foreign(right)):
        return NotImplemented  # type: ignore[no-any-return]
    return apply(name, left, right)


def is_foreign(operand: object) -> bool:
    """Whether `operand` is of some other library's type, which may know how to handle ours."""
    return not isinstance(operand, _UNDERSTOOD)


def apply(name: str, *given: object) -> Array:
    """The general path: any number of operands, of any kind."""
    tape = tape_of(given)
    operands = [as_operand(operand, tape) for operand in given]
    if not any(type(operand) is Array for operand in operands):
        # Making an array of a Python number would give it a say in the precision.
        first = next((i for i, x in enumerate(operands) if isinstance(x, np.generic)), 0)
        operands[first] = as_array(operands[first], tape)
    keys: list[Any] = [x._form if type(x) is Array else type(x) for x in operands]
    call = resolve(name, *keys)
    form = call.form

    if call.is_complex:
        return complex_elementwise.apply(name, tape, operands, call.dtypes, form)
    if _mixes_signs(name, call.dtypes):
        return _compare_mixed_signs(name, [as_array(x, tape) for x in operands])
    overflows = any(type(x) is int and not call.lowest <= x <= call.highest for x in operands)
    if overflows and name in _COMPARISONS and call.dtypes[0].kind in "iu":
        # Every element lies on the same side of such a number as zero does.
        outcome = _COMPARISONS[name](*[x if type(x) is int else 0 for x in operands])
        return fill(tape, outcome, BOOL, form.shape, storage_order(form.layout), form.role)

    inputs = tuple(
        x._cell if type(x) is Array else cast_scalar(x, dtype)
        for x, dtype in zip(operands, call.dtypes, strict=True)
    )
    if not form.size:
        return wrap(record(tape, call.instruction, ()), form)
    result = wrap(record(tape, call.instruction, inputs), form)
    if name == "pow" and form.dtype.kind == "i":
        _refuse_negative_exponent(result, operands[1])
    return result


def _compare_mixed_signs(name: str, operands: list[Array]) -> Array:
    """Compares a signed integer with a uint64 exactly, though no dtype holds both."""
    signed = next(x for x in operands if x.dtype.kind == "i")
    as_unsigned = apply(name, *[cast(x, UINT64) for x in operands])
    if _COMPARISONS[name](*[-1 if x is signed else 0 for x in operands]):
        return binary("logical_or", as_unsigned, binary("less", signed, 0))
    return binary("logical_and", as_unsigned, binary("greater_equal", signed, 0))


def _refuse_negative_exponent(result: Array, exponent: Any) -> None:
    error = ValueError("Integers to negative integer powers are not allowed.")
    if type(exponent) is not Array:
        if exponent < 0:
            raise error
    elif exponent.dtype.kind == "i":
        fail_where(result, binary("less", exponent, 0), error)


def fail_where(result: Array, wrong: Array, error: Exception) -> None:
    """Makes reading `result`, or what comes of it, raise `error` if `wrong` is true anywhere."""
    layout = wrong._form.layout
    order = storage_order(layout)
    operands = arranged([Operand(BOOL, layout)], layout.shape, order)
    check = instruction(Kind.CHECK, BOOL, tuple(layout.shape[axis] for axis in order), operands)
    require(pairs.real_cell(result), record(wrong._cell.tape, check, (wrong._cell,)), error)


def simple_power(base: Form, exponent: Any) -> str | None:
    """The cheaper function that NumPy puts in the place of this power, with the same dtype."""
    kind = type(exponent)
    if kind is not int and kind is not float:
        return None
    if base.dtype.kind == "f":
        return _SIMPLE_POWERS.get(exponent)
    return "square" if kind is int and exponent == 2 and base.dtype is not BOOL else None


def power(base: Any, exponent: Any, defer: bool = False) -> Array:
    if type(base) is Array:
        name = simple_power(base._form, exponent)
        if name is not None:
            return unary(name, base)
        kind: type = type(exponent)
        if kind in SCALAR_TYPES and exponent in _SIMPLE_POWERS:
            dtype = resolve("pow", base._form, kind).form.dtype
            if dtype.kind == "f":
                return unary(_SIMPLE_POWERS[exponent], cast(base, dtype))
    return binary("pow", base, exponent, defer)


def where(condition: Any, chosen: Any, other: Any) -> Array:
    if type(condition) is not Array:
        condition = as_array(condition, tape_of((chosen, other)))
    kinds: tuple[type, type] = type(chosen), type(other)
    if kinds[0] in _READY and kinds[1] in _READY:
        call = resolve(
            "where",
            condition._form,
            chosen._form if kinds[0] is Array else kinds[0],
            other._form if kinds[1] is Array else kinds[1],
        )
        if call.direct:
            inputs = (condition._cell, _choice(chosen, call), _choice(other, call))
            return wrap(record(inputs[0].tape, call.instruction, inputs), call.form)
    return apply("where", condition, chosen, other)


def _choice(x: Any, call: Call) -> Any:
    if type(x) is Array:
        return x._cell
    if type(x) is int and not call.lowest <= x <= call.highest:
        # Unlike a ufunc, NumPy's `where` wraps an integer that does not fit.
        return np.asarray(x).astype(call.form.dtype)[()]
    return x
