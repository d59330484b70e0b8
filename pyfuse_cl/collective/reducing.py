"""The dtypes in which reductions travel, and which arrays travel together."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from pyfuse_cl.collective import routes
from pyfuse_cl.collective.calls import RankCall, Spec
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.form import Form, Role, dense_form
from pyfuse_cl.promotion import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType, available, real_dtype

SMALL_BYTES = 256 * 2**10


def fold_of(op: str) -> str:
    if not isinstance(op, str) or op not in ("mean", *routes.FOLDS):
        raise ValueError(f"op must be 'sum', 'mean', 'prod', 'min' or 'max', not {op!r}")
    return "sum" if op == "mean" else op


def working_dtype(form: Form, op: str) -> DType:
    """That in which an array is combined. The cast to it fuses into the producer."""
    dtype = form.dtype
    if real_dtype(dtype) is not dtype and op not in ("sum", "mean"):
        raise TypeError(f"complex arrays can be reduced by 'sum' or 'mean', not by {op!r}")
    if dtype is FLOAT16:
        return FLOAT32
    if op == "mean" and dtype.kind in "biu":
        return available(FLOAT64, form.float64)
    return INT64 if dtype is BOOL and op in ("sum", "prod") else dtype


def options_of(forms: tuple[Form, ...], op: str) -> tuple[tuple[str, object], ...]:
    """The ranks must agree on a mean of integers' precision too, which depends on the device."""
    if op == "mean" and any(form.dtype.kind in "biu" and not form.float64 for form in forms):
        return ("op", op), ("dtype", "float32")
    return (("op", op),)


def finished(total: Array, dtype: DType, op: str, size: int) -> Array:
    """The result for an input of `dtype`. These ops fuse into its consumer."""
    if op == "mean" and size > 1:
        total = total / size
    return storage.cast(total, dtype) if dtype is FLOAT16 else total


class Bundle(NamedTuple):
    """Arrays that travel end to end, as one message."""

    dtype: DType
    positions: list[int]
    results: list[Form]
    route: routes.Route


@lru_cache(maxsize=256)
def plan(
    forms: tuple[Form, ...], op: str, root: int | None, together: bool
) -> tuple[RankCall, list[Bundle]]:
    """A training loop asks the same at every step, for hundreds of arrays."""
    dtypes = [working_dtype(form, op) for form in forms]
    groups: dict[str | int, list[int]] = {}
    for number, (form, dtype) in enumerate(zip(forms, dtypes, strict=True)):
        is_small = form.size * dtype.itemsize <= SMALL_BYTES
        groups.setdefault(dtype.str if together and is_small else number, []).append(number)
    bundles = []
    for positions in groups.values():
        dtype, results, size = dtypes[positions[0]], [], 0
        for form in (forms[number] for number in positions):
            results.append(dense_form(dtype, form.shape, None, form.float64, Role.ARRAY))
            size += form.size
        count = routes.real_count(Spec((size,), dtype.str))
        route = routes.reduce(real_dtype(dtype), count, fold_of(op), root)
        bundles.append(Bundle(dtype, positions, results, route))
    specs = tuple(Spec(form.shape, form.dtype.str) for form in forms)
    options = options_of(forms, op)
    if root is None:
        return RankCall("allreduce", specs, options), bundles
    return RankCall("reduce", specs, (*options, ("root", root))), bundles
