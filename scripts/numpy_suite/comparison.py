"""Says how a result departs from NumPy's."""

from typing import Any, NamedTuple

import numpy as np

import pyfuse_cl as pf

from .arguments import MOST_ELEMENTS

ULPS = {2: 8, 4: 256, 8: 4096}
"""By the size of a float. Sums are in another order. The test's own assertions may ask for less."""


class Difference(NamedTuple):
    kind: str
    detail: str


def brief(value: Any) -> str:
    with np.printoptions(threshold=24, edgeitems=3, legacy=False):
        return " ".join(repr(value).split())[:400]


def is_huge(result: Any) -> bool:
    parts = result if isinstance(result, list | tuple) else [result]
    return any(isinstance(part, np.ndarray) and part.size > MOST_ELEMENTS for part in parts)


def on_host(result: Any) -> Any:
    """Reads every array, which raises the errors that depend on values."""
    if isinstance(result, list | tuple):
        return [on_host(part) for part in result]
    return np.asarray(result) if isinstance(result, pf.Array) else result


def _agreeing(got: np.ndarray, want: np.ndarray, scale: float) -> np.ndarray:
    if want.dtype.kind not in "fc":
        return np.asarray(got == want)
    limits = np.finfo(want.dtype)
    allowed = ULPS.get(limits.bits // 8, 0) * float(limits.eps)
    got, want = got.astype(complex), want.astype(complex)
    close = abs(got - want) <= allowed * (abs(want) + scale) + float(limits.smallest_subnormal)
    same = (got == want) | (np.isnan(got) & np.isnan(want))
    return np.asarray(same | (close & np.isfinite(want)))


def difference(got: Any, want: Any, scale: float | None) -> Difference | None:
    """`scale` is the size of the terms that may have cancelled. With None, any values will do."""
    if isinstance(want, list | tuple):
        if not isinstance(got, list) or len(got) != len(want):
            return Difference("shape", f"{brief(got)} for {brief(want)}")
        found = (difference(*pair, scale) for pair in zip(got, want, strict=True))
        return next(filter(None, found), None)
    if np.ma.is_masked(want) and not isinstance(got, np.ma.MaskedArray):
        return Difference("mask", f"{brief(got)} for {brief(want)}")
    if not isinstance(want, np.ndarray | np.generic | int | float | complex):
        is_same = type(got) is type(want) and got == want
        is_plain = want is None or isinstance(want, str | bytes | np.dtype)
        wrong = is_plain and not is_same
        return Difference("value", f"{brief(got)} for {brief(want)}") if wrong else None
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape:
        return Difference("shape", f"{got.shape} for {want.shape}")
    if got.dtype != want.dtype.newbyteorder("="):
        return Difference("dtype", f"{got.dtype} for {want.dtype}")
    if scale is None or (agreeing := _agreeing(got, want, scale)).all():
        return None
    return Difference("value", f"{brief(got[~agreeing])} for {brief(want[~agreeing])}")
