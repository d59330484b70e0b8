"""The dtypes in which reductions travel, and which arrays travel together."""

from __future__ import annotations

from collections.abc import Sequence

from pyfuse_cl.collective.routes import FOLDS
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.promotion import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType, available

SMALL_BYTES = 256 * 2**10


def fold_of(op: str) -> str:
    if op == "mean":
        return "sum"
    if not isinstance(op, str) or op not in FOLDS:
        raise ValueError(f"op must be 'sum', 'mean', 'prod', 'min' or 'max', not {op!r}")
    return op


def prepared(x: Array, op: str) -> Array:
    """`x` in the dtype in which it is combined. A cast fuses into its producer."""
    dtype = x.dtype
    if dtype.kind == "c" and op not in ("sum", "mean"):
        raise TypeError(f"complex arrays can be reduced by 'sum' or 'mean', not by {op!r}")
    if dtype is FLOAT16:
        dtype = FLOAT32
    elif op == "mean" and dtype.kind in "biu":
        dtype = available(FLOAT64, x._form.float64)
    elif dtype is BOOL and op in ("sum", "prod"):
        dtype = INT64
    return storage.cast(x, dtype)


def finished(total: Array, dtype: DType, op: str, size: int) -> Array:
    """The result for an input of `dtype`. These ops fuse into its consumer."""
    if op == "mean" and size > 1:
        total = total / size
    return storage.cast(total, dtype) if dtype is FLOAT16 else total


def packed(arrays: Sequence[Array], together: bool) -> list[list[int]]:
    """The positions of the arrays in each message. Small ones of one dtype share a message."""
    packs: dict[str | int, list[int]] = {}
    for number, x in enumerate(arrays):
        key = x.dtype.str if together and x.nbytes <= SMALL_BYTES else number
        packs.setdefault(key, []).append(number)
    return list(packs.values())
