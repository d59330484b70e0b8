"""How OpenCL C spells types, constants and conversions."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from pyfuse_cl.promotion import FLOAT16, FLOAT32, FLOAT64, DType

_STORAGE_TYPES = {
    "b1": "uchar",
    "i1": "char",
    "i2": "short",
    "i4": "int",
    "i8": "long",
    "u1": "uchar",
    "u2": "ushort",
    "u4": "uint",
    "u8": "ulong",
    "f2": "half",
    "f4": "float",
    "f8": "double",
}
_INTEGER_SUFFIXES = {"int": "", "uint": "u", "long": "L", "ulong": "UL"}


def storage_type(dtype: DType) -> str:
    """The element type of a buffer. `half` is only for `vload_half` and `vstore_half`."""
    try:
        return _STORAGE_TYPES[f"{dtype.kind}{dtype.itemsize}"]
    except KeyError:
        raise TypeError(f"OpenCL C has no type for {dtype}") from None


def register_dtype(dtype: DType) -> DType:
    """float16 is held in a float32 that is already rounded, so no device needs `cl_khr_fp16`."""
    return FLOAT32 if dtype == FLOAT16 else dtype


@cache
def register_type(dtype: DType, width: int = 1) -> str:
    """The type of `width` values in a variable. A bool is 0 or 1."""
    return storage_type(register_dtype(dtype)) + (str(width) if width > 1 else "")


def signed_like(dtype: DType) -> DType:
    """The signed integer that fills the same register, as a vector comparison's result does."""
    return np.dtype(f"i{register_dtype(dtype).itemsize}")


def unsigned_like(dtype: DType) -> DType:
    """The unsigned integer that fills the same register."""
    return np.dtype(f"u{register_dtype(dtype).itemsize}")


def literal(value: Any, dtype: DType) -> str:
    """A scalar constant of exactly this dtype's register type, safe beside any operator."""
    if dtype.kind == "f":
        return _float_literal(value, dtype)
    number = int(dtype.type(value))
    type_name = register_type(dtype)
    suffix = _INTEGER_SUFFIXES.get(type_name)
    if suffix is None:
        return f"(({type_name}){number})"
    if number >= 0:
        return f"{number}{suffix}"
    # C negates the magnitude, and that of the least integer does not fit its own type.
    if number == np.iinfo(dtype).min:
        return f"({number + 1}{suffix} - 1)"
    return f"({number}{suffix})"


def _float_literal(value: Any, dtype: DType) -> str:
    with np.errstate(over="ignore"):
        number = register_dtype(dtype).type(dtype.type(value))
    sign = "-" if np.signbit(number) else ""
    if math.isnan(number):
        # The bits of OpenCL's NAN are the driver's choice.
        bits = int(number.view(unsigned_like(dtype)))
        return f"as_double({bits:#x}UL)" if dtype == FLOAT64 else f"as_float({bits:#x}u)"
    if math.isinf(number):
        text = "((double)INFINITY)" if dtype == FLOAT64 else "INFINITY"
    else:
        # The shortest digits that read back as the same number, whatever NumPy's print options.
        plain = number == 0 or 1e-4 <= abs(number) < 1e9
        spell = np.format_float_positional if plain else np.format_float_scientific
        text = spell(abs(number), unique=True, trim="0") + ("" if dtype == FLOAT64 else "f")
    return f"(-{text})" if sign else text


def enclosed(expression: str) -> str:
    """The expression, safe as an operand."""
    return expression if expression.isidentifier() else f"({expression})"


def vector_literal(value: Any, dtype: DType, width: int) -> str:
    """A constant in every lane."""
    scalar = literal(value, dtype)
    return scalar if width == 1 else f"({register_type(dtype, width)})({scalar})"


def lane(vector: str, index: int) -> str:
    return f"{enclosed(vector)}.s{index:x}"


def from_parts(parts: Iterable[str], dtype: DType, width: int) -> str:
    """A vector of these scalars or shorter vectors."""
    return f"({register_type(dtype, width)})({', '.join(parts)})"


def shifted(vector: str, step: int, filler: str, dtype: DType, width: int) -> str:
    """Each lane moved up by `step`."""
    return from_parts(
        [filler] * step + [lane(vector, k) for k in range(width - step)], dtype, width
    )


def converted(expression: str, dtype: DType, width: int) -> str:
    """C's conversion: integers wrap, and a float must fit the integer that it becomes."""
    if width == 1:
        return f"({register_type(dtype)}){enclosed(expression)}"
    return f"convert_{register_type(dtype, width)}({expression})"


def reinterpreted(expression: str, dtype: DType, width: int) -> str:
    """The same bits. A scalar narrower than `int` may have been promoted on the way here."""
    if width == 1 and register_dtype(dtype).itemsize < 4:
        return converted(expression, dtype, width)
    return f"as_{register_type(dtype, width)}({expression})"


def unless_power_of_two(divisor: str, dividend: str, dtype: DType, quotient: str) -> str:
    """`quotient`, or the cheaper product with the same bits, if a normal number is the inverse."""
    whole, info = unsigned_like(dtype), np.finfo(dtype)
    bits = reinterpreted(divisor, whole, 1)
    fraction, two = (
        literal(n, whole) for n in (2**info.nmant - 1, info.maxexp - 1 << info.nmant + 1)
    )
    least, most = (literal(float(n), dtype) for n in (info.tiny, 1 / info.tiny))
    exact = f"!({bits} & {fraction}) && fabs({divisor}) >= {least} && fabs({divisor}) <= {most}"
    return f"{exact}\n? {dividend} * {reinterpreted(f'{two} - {bits}', dtype, 1)} : {quotient}"
