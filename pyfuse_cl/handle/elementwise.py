"""Records elementwise functions, with NumPy's promotion, broadcasting and result order."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.complex_ops.lowering import check_function
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import storage, transfer
from pyfuse_cl.handle.base import Handle, is_array, is_settled, owner, selection_of
from pyfuse_cl.handle.form import (
    ARRAY,
    CACHE_SIZE,
    SCALAR,
    Form,
    Recipe,
    dense_form,
    operation_over,
    pointwise_recipe,
    recall,
    recurs,
    remember,
    result_role,
)
from pyfuse_cl.handle.storage import result_of
from pyfuse_cl.layout import (
    Shape,
    broadcast_pair,
    broadcast_shapes,
    nesting_of,
    storage_order,
    stretched,
    visiting_order,
)
from pyfuse_cl.operation import Operation, Strides, operation_of
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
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
from pyfuse_cl.stream.checks import OutOfBounds
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.known import COMPARISONS, fold_pair
from pyfuse_cl.stream.reading import read_number
from pyfuse_cl.stream.recording import known_cell, record, require
from pyfuse_cl.stream.strictness import is_strict

if TYPE_CHECKING:
    from cython import cclass, no_gc

    from pyfuse_cl.handle.array import Array
else:
    from pyfuse_cl.native import cclass, no_gc

_SIMPLE_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal", 1: "positive"}
_AT_START: tuple[int, ...] = (0, 0)
_SCALARS_FIRST = {kind: (kind,) for kind in SCALAR_TYPES}
_NO_NUMBERS = (type(None), str, bytes)
_TYPED: Any = (Handle, np.generic)
_UNDERSTOOD = (Handle, int, float, complex, np.generic, list, tuple, range)


@no_gc
@cclass
class Call(Recipe):
    """An elementwise function, resolved for operands of given forms and scalar types."""

    __slots__ = ("direct", "dtypes", "highest", "is_scalar", "lowest")

    dtypes: tuple[DType, ...]  # what the operands are cast to
    direct: bool  # the operation says it all, if any Python int is in the range below
    lowest: int
    highest: int
    is_scalar: bool


def new_call(
    operation: Operation,
    form: Form,
    dtypes: tuple[DType, ...],
    direct: bool,
    lowest: int,
    highest: int,
) -> Call:
    call: Call = Call.__new__(Call)
    call.operation, call.form, call.dtypes = operation, form, dtypes
    call.direct, call.lowest, call.highest = direct, lowest, highest
    call.is_scalar = operation.structure.is_scalar_map
    return call


@lru_cache(maxsize=CACHE_SIZE)
def _typing(name: str, float64: bool, *operands: Any) -> tuple[Any, ...]:
    """All of a call that follows from its operands' dtypes, and its scalars' types."""
    kinds = tuple([SCALAR_TYPES[x] if isinstance(x, type) else x for x in operands])
    *dtypes, result = _signature(name, kinds, float64)
    check_function(name, kinds)
    direct = not (_mixes_signs(name, dtypes) or (name == "pow" and result.kind == "i"))
    lowest, highest = INTEGER_RANGES[INT64]
    for operand, kind, dtype in zip(operands, kinds, dtypes, strict=True):
        if operand is int:
            lowest, highest = INTEGER_RANGES.get(dtype, (lowest, highest))
        if isinstance(operand, type) and dtype is BOOL and kind is not BOOL:
            direct = False
    return tuple(dtypes), result, direct, lowest, highest


def broadcast_together(operands: list[Form | None]) -> tuple[Shape, Shape | None]:
    """The shape of a ufunc's result, and how its axes are nested."""
    shape: Shape | None = None
    for form in operands:
        if form is not None and form.shape != shape:
            shape = form.shape if shape is None else _common_shape(operands)
    assert shape is not None
    if len(shape) < 2:
        return shape, None
    strides = [stretched(form.shape, form.strides, shape) for form in operands if form is not None]
    return shape, visiting_order(shape, strides)


def _common_shape(operands: list[Form | None]) -> Shape:
    return broadcast_shapes(*[form.shape for form in operands if form is not None])


def resolve(name: str, *operands: Any) -> Call:
    """The call for these forms and types of scalars. At least one is a form."""
    forms: list[Form | None] = []
    kinds, float64 = [], False
    for operand in operands:
        if type(operand) is Form:
            own: Form = operand
            forms.append(own)
            kinds.append(own.dtype)
            float64 = own.float64
        else:
            forms.append(None)
            kinds.append(operand)
    dtypes, result, direct, lowest, highest = _typing(name, float64, *kinds)
    shape, order = broadcast_together(forms)
    form = dense_form(
        result, shape, order, float64, ARRAY if name == "where" else result_role(shape)
    )
    operation = pointwise_recipe(form, order, forms, dtypes, OPS[name]).operation
    return new_call(operation, form, dtypes, direct and form.size > 0, lowest, highest)


_resolved = lru_cache(maxsize=CACHE_SIZE)(resolve)


def _signature(name: str, kinds: tuple[Promotable, ...], float64: bool) -> tuple[DType, ...]:
    ufunc = OPS[name].ufunc
    if ufunc is None:
        assert name == "where"
        dtype = common_dtype(kinds[1:], float64)
        return BOOL, dtype, dtype, dtype
    if name in COMPARISONS and any([kind is int for kind in kinds]):
        dtype = common_dtype(kinds, float64)
        return dtype, dtype, BOOL
    return loop_dtypes(ufunc, kinds, float64)


def _mixes_signs(name: str, dtypes: list[DType] | tuple[DType, ...]) -> bool:
    return name in COMPARISONS and dtypes[0] is not dtypes[1]


def _call(name: str, form: Form, other: Any) -> Call:
    """`resolve` of an array and `other`, which may be None. A tuple holds one that comes first."""
    calls: dict[Any, Call] | None = recall(form, name)
    if calls is not None and (call := calls.get(other)) is not None:
        return call
    second: Form | None = other if type(other) is Form else None
    pattern = form.pattern if second is None or second.pattern is not None else None
    key = (name, other if second is None else second.pattern)
    if pattern is not None and (like := pattern.found.get(key)) is not None:
        call = _resized(like, form, second, type(other) is tuple)
        if not recurs(form) or (second is not None and second is not form and not recurs(second)):
            return call
    else:
        operands = (other[0], form) if type(other) is tuple else (form, other)
        call = resolve(name, form) if other is None else resolve(name, *operands)
        if pattern is not None and call.direct:
            pattern.found[key] = call
    if calls is None:
        calls = {}
    calls[other] = call
    remember(form, name, calls)
    return call


def _resized(like: Call, form: Form, second: Form | None, scalar_first: bool) -> Call:
    """What `resolve` would give for forms with the patterns of those that it gave `like` for."""
    shape, model = form.shape, like.form
    if second is not None and second.shape != shape:
        shape = broadcast_pair(shape, second.shape)
    own = stretched(form.shape, form.strides, shape)
    strides: Strides
    if second is not None:
        strides = (own, stretched(second.shape, second.strides, shape))
    else:
        strides = (None, own) if scalar_first else (own,) if len(like.dtypes) == 1 else (own, None)
    if not (
        form.is_dense
        and form.shape is shape
        and form.dtype is model.dtype
        and form.role is model.role
    ):
        form = dense_form(model.dtype, shape, None, model.float64, model.role)
    operation = operation_of(like.operation.structure, shape, strides, (), 0)
    return new_call(operation, form, like.dtypes, True, like.lowest, like.highest)


def _of_known(x: Array, call: Call, left: Any, right: Any) -> Array | None:
    """The result of a scalar op, if the host has both numbers and can work it out."""
    structure = call.operation.structure
    cell = known_cell(x._cell.tape, structure, fold_pair(structure, left, right))
    return None if cell is None else owner(cell, call.form)


def _number(x: Array) -> Any:
    value = x._cell.held
    return None if value is None else value.number


def on_selected(function: Callable[..., Array], name: Any, operands: tuple[Any, ...]) -> Any:
    """The function, after any `name`, of operands that are selections and stay so. Or None."""
    for operand in operands:
        if (selection := selection_of(operand)) is not None:
            return selection.mapped(function if name is None else partial(function, name), operands)
    return None


def unary(name: str, operand: Any) -> Array:
    if is_settled(operand):
        x: Array = operand
        call = _call(name, x._form, None)
        if call.direct:
            return result_of(x._cell.tape, call, (x._cell,), (x._offset,))
    elif type(operand) is float and (tape := storage.tape_among(())).float64:
        return unary(name, storage.fill(tape, operand, FLOAT64, ()))
    return apply(name, operand)


def binary(name: str, left: Any, right: Any, defer: bool = False) -> Array:
    """With `defer`, gives `NotImplemented` for a foreign operand, as an operator must."""
    x: Array
    y: Array
    if is_settled(left):
        x = left
        kind: type = type(right)
        if is_settled(right):
            y = right
            call = _call(name, x._form, y._form)
            if call.direct:
                tape = x._cell.tape
                if call.is_scalar and y._cell.tape is tape:
                    known = _of_known(x, call, _number(x), _number(y))
                    if known is not None:
                        return known
                offsets = (x._offset, y._offset) if x._offset or y._offset else _AT_START
                return result_of(tape, call, (x._cell, y._cell), offsets)
        elif kind in _SCALARS_FIRST:
            call = _call(name, x._form, kind)
            if call.direct and (kind is not int or call.lowest <= right <= call.highest):
                if call.is_scalar and (known := _of_known(x, call, _number(x), right)) is not None:
                    return known
                offsets = (x._offset, 0) if x._offset else _AT_START
                x = result_of(x._cell.tape, call, (x._cell, right), offsets)
                if kind is int and name == "remainder" and right > 0 and x.dtype.kind in "iu":
                    x._cell.value.span = (0, right - 1, False)
                return x
    elif is_settled(right) and (kind := type(left)) in _SCALARS_FIRST:
        y = right
        call = _call(name, y._form, _SCALARS_FIRST[kind])
        if call.direct and (kind is not int or call.lowest <= left <= call.highest):
            if call.is_scalar and (known := _of_known(y, call, left, _number(y))) is not None:
                return known
            offsets = (0, y._offset) if y._offset else _AT_START
            return result_of(y._cell.tape, call, (left, y._cell), offsets)
    if defer and name in ("equal", "not_equal") and isinstance(right, _NO_NUMBERS):
        return _unequal(name, left)
    if defer and (is_foreign(left) or is_foreign(right)):
        return NotImplemented  # type: ignore[no-any-return]
    if defer and name == "multiply":
        count, items = (left, right) if isinstance(left, Handle) else (right, left)
        if isinstance(items, (list, tuple)) and is_array(count) and is_integer_element(count):
            # Left to itself, Python repeats a list in place for `items *= count`.
            repeated: Any = items * operator.index(count) if count is left else NotImplemented
            return repeated  # type: ignore[no-any-return]
    return apply(name, left, right)


def _unequal(name: str, x: Array) -> Array:
    """A comparison with what no number equals, where Python would give one bool for all of `x`."""
    return storage.fill(
        x._cell.tape, name == "not_equal", BOOL, x.shape, None, result_role(x.shape)
    )


def is_foreign(operand: object) -> bool:
    """Whether `operand` is of some other library's type, which may know how to handle ours."""
    if isinstance(operand, np.ndarray):
        return type(operand).__array_ufunc__ is not np.ndarray.__array_ufunc__
    return not isinstance(operand, _UNDERSTOOD)


def is_integer_element(x: Array) -> bool:
    """Whether `x` stands where NumPy has an integer scalar, which counts as Python's int does."""
    return x._form.role is SCALAR and x._form.dtype.kind in "iu"


def apply(name: str, *given: object) -> Array:
    """The general path: any number of operands, of any kind."""
    if not _may_refuse(name, given) and (kept := on_selected(apply, name, given)) is not None:
        return kept  # type: ignore[no-any-return]
    tape = storage.tape_among(given)
    operands = [transfer.as_operand(operand, tape) for operand in given]
    if not any([is_array(operand) for operand in operands]):
        # Making an array of a Python number would give it a say in the precision.
        first = min([i for i, x in enumerate(operands) if isinstance(x, np.generic)], default=0)
        operands[first] = transfer.as_array(operands[first], tape)
    keys: list[Any] = [x._form if is_array(x) else type(x) for x in operands]
    call = _resolved(name, *keys)
    form = call.form

    if _mixes_signs(name, call.dtypes):
        return _compare_mixed_signs(name, [transfer.as_array(x, tape) for x in operands])
    overflows = any([type(x) is int and not call.lowest <= x <= call.highest for x in operands])
    if overflows and name in COMPARISONS and call.dtypes[0].kind in "iu":
        # Every element lies on the same side of such a number as zero does.
        outcome = COMPARISONS[name](*[x if type(x) is int else 0 for x in operands])
        return storage.fill(tape, outcome, BOOL, form.shape, storage_order(form.layout), form.role)

    pairs_of = zip(operands, call.dtypes, strict=True)
    result = storage.emit(
        tape, call, tuple([x if is_array(x) else cast_scalar(x, d) for x, d in pairs_of])
    )
    if name == "pow" and form.size and form.dtype.kind == "i":
        _refuse_negative_exponent(result, operands[1])
    return result


def _may_refuse(name: str, operands: tuple[Any, ...]) -> bool:
    """Whether elements that are not selected could make it fail, as negative exponents do."""
    if name != "pow":
        return False
    kinds = [x.dtype.kind if isinstance(x, _TYPED) else type(x) for x in operands]
    return not {"f", "c", float, complex}.intersection(kinds)


def _compare_mixed_signs(name: str, operands: list[Array]) -> Array:
    """Compares a signed integer with a uint64 exactly, though no dtype holds both."""
    signed = operands[operands[0].dtype.kind != "i"]
    as_unsigned = apply(name, *[storage.cast(x, UINT64) for x in operands])
    if COMPARISONS[name](*[-1 if x is signed else 0 for x in operands]):
        return binary("logical_or", as_unsigned, binary("less", signed, 0))
    return binary("logical_and", as_unsigned, binary("greater_equal", signed, 0))


def _refuse_negative_exponent(result: Array, exponent: Any) -> None:
    error = ValueError("Integers to negative integer powers are not allowed.")
    if not is_array(exponent):
        if exponent < 0:
            raise error
    elif exponent.dtype.kind == "i":
        fail_where(result, binary("less", exponent, 0), error)


def fail_where(result: Array, wrong: Array, error: Exception) -> None:
    """Makes reading `result`, or what comes of it, raise `error` if `wrong` is true anywhere.

    For an `OutOfBounds`, `wrong` holds the offending indices, and zeros elsewhere.
    """
    flag = record(wrong._cell.tape, _check(wrong._form), (wrong._cell,), (wrong._offset,))
    trace = current.get().trace
    if not is_strict() or (trace is not None and trace.reads_checks):
        require(result._cell, flag, error)
    elif read_number(flag, 0):
        raise error
    elif isinstance(error, OutOfBounds):
        error.fits.add(error.extent)


@lru_cache(maxsize=CACHE_SIZE)
def _check(wrong: Form) -> Operation:
    order = nesting_of(wrong.shape, wrong.strides)
    dtype = BOOL if wrong.dtype is BOOL else UINT64
    return operation_over(Kind.CHECK, dtype, wrong.shape, order, (wrong,), (dtype,))


def simple_power(base: Form, exponent: Any) -> str | None:
    """The cheaper function that NumPy puts in the place of this power, with the same dtype."""
    kind = type(exponent)
    if kind is not int and kind is not float:
        return None
    if base.dtype.kind == "f":
        return _SIMPLE_POWERS.get(exponent)
    return "square" if kind is int and exponent == 2 and base.dtype is not BOOL else None


def power(base: Any, exponent: Any, defer: bool = False) -> Array:
    if selection_of(base) is not None and type(exponent) in SCALAR_TYPES:
        is_refused = _may_refuse("pow", (base, exponent)) and exponent < 0
        if not is_refused and (kept := on_selected(power, None, (base, exponent))) is not None:
            return kept  # type: ignore[no-any-return]
    if type(exponent) in SCALAR_TYPES and is_array(base):
        name = simple_power(base._form, exponent)
        if name is not None:
            return unary(name, base)
        kind: type = type(exponent)
        if kind in (int, float) and exponent in (3, 4) and base._form.dtype in (FLOAT32, FLOAT64):
            square = unary("square", base)  # Within 2 ULP, at a twentieth of the cost.
            return binary("multiply", square, base if exponent == 3 else square)
        if kind in SCALAR_TYPES and exponent in _SIMPLE_POWERS:
            dtype = _resolved("pow", base._form, kind).form.dtype
            if dtype.kind == "f":
                return unary(_SIMPLE_POWERS[exponent], storage.cast(base, dtype))
    return binary("pow", base, exponent, defer)


def where(condition: Any, chosen: Any, other: Any) -> Array:
    if not (is_settled(condition) and _is_ready(chosen) and _is_ready(other)):
        kept: Array | None = on_selected(where, None, (condition, chosen, other))
        if kept is not None:
            return kept
    if not is_array(condition):
        condition = transfer.as_array(condition, storage.tape_among((chosen, other)))
    if _is_ready(chosen) and _is_ready(other):
        call = _resolved("where", _key(condition), _key(chosen), _key(other))
        if call.direct:
            operands = (condition, _choice(chosen, call), _choice(other, call))
            return storage.emit(storage.tape_among(operands), call, operands)
    return apply("where", condition, chosen, other)


def _is_ready(operand: object) -> bool:
    return is_settled(operand) or type(operand) in SCALAR_TYPES


def _key(operand: Any) -> Any:
    if not is_array(operand):
        return type(operand)
    x: Array = operand
    return x._form


def _choice(x: Any, call: Call) -> Any:
    if type(x) is int and not call.lowest <= x <= call.highest:
        # Unlike a ufunc, NumPy's `where` wraps an integer that does not fit.
        return np.asarray(x).astype(call.form.dtype)[()]
    return x
