"""The supported dtypes, and NumPy's promotion rules adapted to devices with no float64."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

DType = np.dtype[Any]
Scalar = bool | int | float | complex | np.generic

Promotable = DType | type[int] | type[float] | type[complex]
"""A dtype, or the type of a Python number, which takes its precision from the other operands."""

BOOL: DType = np.dtype("bool")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
UINT64: DType = np.dtype("uint64")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
COMPLEX64: DType = np.dtype("complex64")
COMPLEX128: DType = np.dtype("complex128")

DTYPES: tuple[DType, ...] = (
    BOOL,
    *(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    FLOAT16,
    FLOAT32,
    FLOAT64,
)
"""The dtypes that kernels compute with. A complex number is two floats to them."""

NO_COMPLEX = "this function does not support complex arrays: pass the real and imaginary parts"

# Byte orders, and C types of equal width, all map to one object, which `is` can then compare.
_CANONICAL = {(dtype.kind, dtype.itemsize): dtype for dtype in (*DTYPES, COMPLEX64, COMPLEX128)}
_NARROWED = {FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}

INTEGER_RANGES: dict[DType, tuple[int, int]] = {
    dtype: (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    for dtype in DTYPES
    if dtype.kind in "iu"
}


def supported(dtype: DTypeLike, float64: bool = True) -> DType:
    """The canonical form of a dtype that was asked for, on a device that has `float64` or not."""
    if (dtype is float or dtype is complex) and not float64:
        return available(dtype, float64)  # Python's type names the default, not a width
    asked = np.dtype(dtype)
    canonical = _CANONICAL.get((asked.kind, asked.itemsize))
    if canonical is None:
        raise TypeError(f"dtype {asked} is not supported: use bool or a standard numeric type")
    if not float64 and canonical in _NARROWED:
        raise TypeError(
            f"this device has no float64: pass dtype={_NARROWED[canonical]}, or use another device"
        )
    return canonical


def available(dtype: DTypeLike, float64: bool) -> DType:
    """The canonical form of a dtype that nobody asked for, narrowed if the device lacks it."""
    canonical = supported(dtype)
    return canonical if float64 else _NARROWED.get(canonical, canonical)


def real_dtype(dtype: DType) -> DType:
    """The dtype of each part of a complex number. Any other dtype is its own."""
    if dtype.kind != "c":
        return dtype
    return FLOAT32 if dtype.itemsize == 8 else FLOAT64


def refuse_complex(name: str, *dtypes: DType) -> None:
    if any(dtype.kind == "c" for dtype in dtypes):
        raise TypeError(
            f"{name} does not support complex numbers: pass the real and imaginary parts"
        )


def complex_dtype(real: DType) -> DType:
    """The complex dtype whose parts can hold this float dtype."""
    return COMPLEX128 if real.itemsize == 8 else COMPLEX64


SCALAR_TYPES: dict[type, Promotable] = {
    bool: BOOL,
    int: int,
    float: float,
    complex: complex,
    **{np.dtype(code).type: supported(code) for code in "?bBhHiIlLqQefdFD"},
}
"""How each type of scalar takes part in promotion."""


def common_dtype(operands: tuple[Promotable, ...], float64: bool) -> DType:
    """The dtype that `operands` promote to together."""
    examples = [operand() if isinstance(operand, type) else operand for operand in operands]
    return available(np.result_type(*examples), float64)


def loop_dtypes(
    ufunc: np.ufunc, operands: tuple[Promotable, ...], float64: bool
) -> tuple[DType, ...]:
    """The dtypes that `ufunc` casts `operands` to, followed by that of its result."""
    return tuple(available(dtype, float64) for dtype in ufunc.resolve_dtypes((*operands, None)))


def sum_dtype(dtype: DType) -> DType:
    """The default dtype of a sum or a product, which widens bools and integers."""
    if dtype.kind in "fc":
        return dtype
    return UINT64 if dtype.kind == "u" else INT64


def mean_dtype(dtype: DType, float64: bool) -> DType:
    """The default dtype of a mean or a variance."""
    return dtype if dtype.kind in "fc" else available(FLOAT64, float64)


def accumulator_dtype(dtype: DType) -> DType:
    """The dtype in which sums and products of `dtype` are carried."""
    return FLOAT32 if dtype is FLOAT16 else dtype


def cast_scalar(value: Scalar, dtype: DType) -> Scalar:
    """`value` as an element of `dtype` would hold it, or the error that NumPy gives for that."""
    if type(value) is float and dtype.kind == "f":
        return value
    if type(value) is int:
        lowest, highest = INTEGER_RANGES.get(dtype, (0, 1) if dtype.kind == "f" else (0, -1))
        if lowest <= value <= highest:
            return value
    element = np.empty(1, dtype)
    element[0] = value
    held: np.generic = element[0]
    return held
