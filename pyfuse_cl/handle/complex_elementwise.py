"""Records elementwise functions of complex operands as real functions of their parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyfuse_cl.handle import complex_formulas, elementwise, pairs, storage
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import Form
from pyfuse_cl.promotion import BOOL, DType, cast_scalar, real_dtype
from pyfuse_cl.stream import Tape


def check_defined(name: str) -> None:
    if name not in complex_formulas.FORMULAS and name not in ("where", "pow", *_LOGICAL):
        raise TypeError(f"{name} is not defined for complex numbers")


_LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")


def apply(
    name: str, tape: Tape, operands: Sequence[Any], dtypes: Sequence[DType], form: Form
) -> Array:
    """Function `name` of arrays and scalars, cast to `dtypes`, as an array of `form`."""
    if name in _LOGICAL:
        return elementwise.apply(name, *map(_truth, operands))
    result: Any
    if name == "where":
        condition = _truth(operands[0])
        if form.dtype.kind != "c":
            return elementwise.where(condition, *operands[1:])
        chosen, other = (_parts(x, form.dtype, tape) for x in operands[1:])
        result = [elementwise.where(condition, *pair) for pair in zip(chosen, other, strict=True)]
    else:
        split = [_parts(x, dtype, tape) for x, dtype in zip(operands, dtypes, strict=True)]
        if name == "pow":
            known = None if type(operands[1]) is Array else complex(operands[1])
            result = complex_formulas.power(split[0], split[1], known)
        else:
            result = complex_formulas.FORMULAS[name](*split)
    if form.dtype.kind == "c":
        return pairs.joined(tape, form, *result)
    assert type(result) is Array
    return result


def _truth(x: Any) -> Any:
    return storage.cast(x, BOOL) if type(x) is Array else bool(x)


def _parts(x: Any, dtype: DType, tape: Tape) -> tuple[Array, Array]:
    real = real_dtype(dtype)
    if type(x) is not Array:
        number = complex(cast_scalar(x, dtype))
        return storage.fill(tape, number.real, real, ()), storage.fill(tape, number.imag, real, ())
    if x.dtype.kind != "c":
        return storage.cast(x, real), storage.fill(tape, 0.0, real, ())
    real_part, imaginary_part = pairs.parts(x)
    return storage.cast(real_part, real), storage.cast(imaginary_part, real)
