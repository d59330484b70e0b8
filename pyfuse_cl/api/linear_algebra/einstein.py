"""Einstein summation, as views and a contraction for each pair of operands."""

from __future__ import annotations

import itertools
import math
import string
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

from numpy.typing import DTypeLike

from pyfuse_cl.handle import Array, reduction, shaping, storage, transfer
from pyfuse_cl.handle.access import has_float64, layout_of, tape_of
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.outputs import Out, check_cast, deliver, only_output
from pyfuse_cl.layout import Layout
from pyfuse_cl.promotion import DType, accumulator_dtype, common_dtype, supported
from pyfuse_cl.traits import declare

__all__ = ["einsum"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_FIRST_UNNAMED = 0x100  # the axes under an ellipsis get the characters from this one on


class _Term(NamedTuple):
    array: Array
    labels: str  # one for each axis, with no repeats


@declare(views="sometimes", cost=8)
def einsum(
    *operands: Any,
    out: Out = None,
    dtype: DTypeLike | None = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Array:
    """Sums products over labelled axes, as in `einsum("ij,jk->ik", a, b)`.

    Operands are multiplied two at a time, the smallest result first, whatever `optimize` says.
    As in NumPy, only with `optimize` may the output leave out an ellipsis, whose axes are summed.
    """
    subscripts, given = _split_arguments(operands)
    arrays = transfer.as_arrays(*given)
    inputs, output = _parse(subscripts, tuple(x.ndim for x in arrays), optimize is not False)
    extents = _extents(inputs, arrays)
    float64 = has_float64(arrays[0])
    if dtype is None:
        out = only_output("einsum", out)
        involved = arrays if out is None else [*arrays, out]
        wanted = common_dtype(tuple(x.dtype for x in involved), float64)
    else:
        wanted = supported(dtype, float64)
    if dtype is not None or casting != "safe":
        for x in arrays:
            check_cast("einsum", x.dtype, wanted, casting)
    terms = [
        _term(storage.cast(x, wanted), labels, extents)
        for x, labels in zip(arrays, inputs, strict=True)
    ]
    if len(terms) > 1 or set(terms[0].labels) != set(output):
        carried = accumulator_dtype(wanted) if len(terms) != 2 else wanted
        terms = [_Term(storage.cast(x, carried), labels) for x, labels in terms]
        terms = [_contract_all(terms, output, extents, carried)]
    result = storage.cast(_arranged(terms[0], output), wanted)
    result = transfer.converted(result, tape_of(result), None, order, None)
    result = result if output else storage.copy(result, role=Role.SCALAR)
    return deliver("einsum", result, out, casting)


def _split_arguments(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """The subscripts and the operands, from either way of calling `einsum`."""
    if len(arguments) < 2:
        raise ValueError("einsum needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0], arguments[1:]

    def spelled(numbers: Any) -> str:
        if any(n is not ... and not 0 <= as_integer(n) < len(_LETTERS) for n in numbers):
            raise ValueError(f"einsum: a subscript is outside the range [0, {len(_LETTERS)})")
        return "".join("..." if n is ... else _LETTERS[n] for n in numbers)

    subscripts = ",".join(map(spelled, arguments[1::2]))
    if len(arguments) % 2:
        return f"{subscripts}->{spelled(arguments[-1])}", arguments[:-1:2]
    return subscripts, arguments[::2]


@lru_cache(maxsize=256)
def _parse(
    subscripts: str, ndims: tuple[int, ...], sums_unnamed: bool
) -> tuple[tuple[str, ...], str]:
    """A label for every axis of each operand, and of the result."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    written = left.split(",")
    if len(written) != len(ndims):
        raise ValueError(
            f"einsum: {subscripts!r} has {len(written)} terms for {len(ndims)} operands"
        )
    for text in (*written, right):
        if not set(text.replace("...", "", 1)) <= set(_LETTERS):
            raise ValueError(f"einsum: {text!r} must be letters and at most one ellipsis")
    hidden = [
        ndim - len(text.replace("...", "")) for text, ndim in zip(written, ndims, strict=True)
    ]
    unnamed = "".join(chr(_FIRST_UNNAMED + i) for i in range(max(hidden)))
    inputs = []
    for text, count, ndim in zip(written, hidden, ndims, strict=True):
        if count < 0 or (count and "..." not in text):
            raise ValueError(f"einsum: {text!r} does not label an operand of {ndim} dimensions")
        inputs.append(text.replace("...", unnamed[len(unnamed) - count :]))
    uses = Counter(label for label in left if label in _LETTERS)
    if not arrow:
        return tuple(inputs), unnamed + "".join(sorted(label for label in uses if uses[label] == 1))
    named = right.replace("...", "")
    if unnamed and named == right and not sums_unnamed:
        raise ValueError("einsum: the output needs an ellipsis for the axes that have no label")
    if len(set(named)) != len(named) or not set(named) <= set(uses):
        raise ValueError(f"einsum: the output {right!r} repeats a label, or has one of no operand")
    return tuple(inputs), right.replace("...", unnamed)


def _extents(inputs: tuple[str, ...], arrays: list[Array]) -> dict[str, int]:
    extents: dict[str, int] = {}
    for labels, x in zip(inputs, arrays, strict=True):
        own: dict[str, int] = {}
        for label, extent in zip(labels, x.shape, strict=True):
            known = extents.get(label, 1)
            if own.setdefault(label, extent) != extent or (known != 1 and extent not in (1, known)):
                shapes = " ".join(str(x.shape) for x in arrays)
                name = label if label in _LETTERS else "..."
                raise ValueError(f"einsum: shapes {shapes} disagree on the extent of {name!r}")
            extents[label] = extent if known == 1 else known
    return extents


def _term(x: Array, labels: str, extents: dict[str, int]) -> _Term:
    """`x` on the diagonal of each repeated label, and without the axes that broadcast."""
    offset, shape, strides = layout_of(x)
    steps: dict[str, int] = {}
    for label, extent, stride in zip(labels, shape, strides, strict=True):
        if extent == extents[label]:
            steps[label] = steps.get(label, 0) + stride
    layout = Layout(offset, tuple(extents[label] for label in steps), tuple(steps.values()))
    return _Term(storage.view(x, layout), "".join(steps))


def _arranged(term: _Term, labels: str) -> Array:
    """A view with an axis for each of `labels`, of extent 1 where the term has none."""
    x = shaping.transpose(term.array, [term.labels.index(c) for c in labels if c in term.labels])
    return x[(*[slice(None) if label in term.labels else None for label in labels], ...)]


def _summed_alone(term: _Term, needed: str, dtype: DType) -> _Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in needed)
    if not axes:
        return term
    total = reduction.reduce("sum", term.array, axes, accumulator_dtype(dtype), False)
    return _Term(storage.cast(total, dtype), "".join(c for c in term.labels if c in needed))


def _contract_all(terms: list[_Term], output: str, extents: dict[str, int], dtype: DType) -> _Term:
    def needed_outside(*chosen: int) -> str:
        return output + "".join(term.labels for i, term in enumerate(terms) if i not in chosen)

    def cost(pair: tuple[int, int]) -> tuple[int, int]:
        labels = {label for i in pair for label in terms[i].labels}
        kept = labels & set(needed_outside(*pair))
        return math.prod(extents[c] for c in kept), math.prod(extents[c] for c in labels)

    terms = [_summed_alone(term, needed_outside(i), dtype) for i, term in enumerate(terms)]
    while len(terms) > 1:
        first, second = min(itertools.combinations(range(len(terms)), 2), key=cost)
        product = _contract(terms[first], terms[second], needed_outside(first, second))
        terms = [product, *[term for i, term in enumerate(terms) if i not in (first, second)]]
    return terms[0]


def _contract(left: _Term, right: _Term, needed: str) -> _Term:
    shared = [label for label in left.labels if label in right.labels]
    free = [label for label in left.labels + right.labels if label not in shared]
    kept = "".join([*[label for label in shared if label in needed], *free])
    summed = "".join(label for label in shared if label not in needed)
    first, second = (_arranged(term, kept + summed) for term in (left, right))
    return _Term(reduction.contract(first, second, len(summed)) if summed else first * second, kept)
