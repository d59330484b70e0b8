"""Operations on the bits of integers."""

from __future__ import annotations

from pyfuse_cl.api.ufunc.wrappers import binary_ufunc, unary_ufunc

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "invert",
    "left_shift",
    "right_shift",
]

bitwise_and = binary_ufunc("bitwise_and", "`x1 & x2`.")
bitwise_or = binary_ufunc("bitwise_or", "`x1 | x2`.")
bitwise_xor = binary_ufunc("bitwise_xor", "`x1 ^ x2`.")
bitwise_invert = unary_ufunc("bitwise_invert", "`~x`.")
bitwise_not = bitwise_invert
invert = bitwise_invert
bitwise_left_shift = binary_ufunc("bitwise_left_shift", "`x1 << x2`.")
left_shift = bitwise_left_shift
bitwise_right_shift = binary_ufunc("bitwise_right_shift", "`x1 >> x2`.")
right_shift = bitwise_right_shift
