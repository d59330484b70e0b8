"""How much work a call is, in elements, from the shapes of its arguments."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid.policy import UNKNOWN_SIZE, is_proxy, the_policy
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import SCALAR_TYPES
from pyfuse_cl.traits import Traits

if TYPE_CHECKING:
    from pyfuse_cl.hybrid import storage
else:
    storage = deferred("pyfuse_cl.hybrid.storage")

TERMS_OF_AN_ELEMENT = 64  # that BLAS multiplies and adds while a ufunc does one element
OPERANDS_OF_AN_ELEMENT = 16  # or that it reads

SHORT_ROW, ROW_COST = 8, 4  # NumPy's inner loop is a row, so short ones cost it more

PRODUCT, ELEMENTWISE = Traits(extent="product"), Traits(extent="broadcast")
COPIES = Traits(extent="copies")

# NumPy's additions wait for memory, so its other ops take fewer times as long than a device's do.
OPERATIONS: dict[Any, Traits] = {
    op.ufunc: ELEMENTWISE._replace(cost=op.cost // 4) for op in OPS.values() if op.cost >= 8
}
"""The ufuncs and operators that are not `ELEMENTWISE`."""
OPERATIONS |= dict.fromkeys((np.matmul, operator.matmul, operator.imatmul), PRODUCT)
OPERATIONS |= dict.fromkeys(
    (operator.mod, operator.imod, operator.floordiv, operator.ifloordiv), OPERATIONS[np.remainder]
)

EXTENTS: dict[str, Traits] = {
    **dict.fromkeys(("clip", "isclose", "where"), ELEMENTWISE),
    **dict.fromkeys(("digitize", "interp"), Traits(extent="first")),
    **dict.fromkeys(("put", "searchsorted", "take"), Traits(extent="indices")),
    **dict.fromkeys(("kron", "meshgrid", "outer"), Traits(extent="outer")),
    **dict.fromkeys(("repeat", "tile"), COPIES),
    **dict.fromkeys(("dot", "matmul"), PRODUCT),
}
"""As the public functions of these names declare, for use before those are loaded."""

_policy = the_policy()
_SCALARS = frozenset(SCALAR_TYPES)


def is_negligible(traits: Traits | None, arguments: Any, options: Any = ()) -> bool:
    """Whether a call can be left to NumPy without loading anything, as no work has been large."""
    if _policy.proxy_class is not None:
        return False
    size = size_of_call(traits, arguments) if traits else -1
    return max(size, _largest(arguments), _largest(options)) < _policy.break_even


def _largest(items: Any) -> int:
    size = 0
    for x in () if _SCALARS.issuperset(map(type, items)) else items:
        if type(x) is np.ndarray:
            size = max(size, x.size)
        elif type(x) is tuple or type(x) is list:
            size = max(size, _largest(x))
    return size


def shape_of(x: Any) -> tuple[int, ...]:
    if is_proxy(x):
        size = storage.size_of(x)  # A selection by a mask has no length yet.
        return storage.described(x).shape if size < UNKNOWN_SIZE else (size,)
    return x.shape if isinstance(x, np.ndarray) else ()


def cost_of_rows(shape: tuple[int, ...]) -> int:
    """What a broadcast or a reduction adds to the cost of each element."""
    return ROW_COST if len(shape) > 1 and shape[-1] <= SHORT_ROW else 0


def size_of_call(traits: Traits, arguments: Any) -> int:
    """Or -1, for the size of the largest array."""
    if traits.extent == "broadcast":
        return _broadcast_size(arguments)
    if traits.extent == "product" and len(arguments) > 1:
        return _product_size(shape_of(arguments[0]), shape_of(arguments[1]))
    if traits.extent == "first" and arguments:
        return _count(arguments[0])
    if traits.extent == "indices" and len(arguments) > 1:
        shape = shape_of(arguments[0])
        return _count(arguments[1]) * math.prod(shape) // max(min(shape, default=1), 1)
    if traits.extent == "copies" and len(arguments) > 1:
        counts = arguments[1] if type(arguments[1]) is tuple else arguments[1:2]
        if all([type(n) is int and n > 0 for n in counts]):
            return min(_count(arguments[0]) * math.prod(counts), UNKNOWN_SIZE)
    if traits.extent == "outer":
        return math.prod([math.prod(shape_of(x)) for x in arguments])
    return -1


def _count(x: Any) -> int:
    """Of queries or indices, which may be a list, or a tuple with an array for each axis."""
    if type(x) is tuple:
        return max(map(_count, x), default=0)
    return len(x) if type(x) is list else math.prod(shape_of(x))


def _broadcast_size(operands: Any) -> int:
    shapes = set(map(shape_of, operands)) - {()}
    if len(shapes) < 2:
        return -1
    size = 1
    for axis in range(1, max(map(len, shapes)) + 1):
        size *= max([shape[-axis] for shape in shapes if len(shape) >= axis])
    return size


def _product_size(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    if not first or not second or not first[-1]:
        return -1
    sizes = math.prod(first), math.prod(second)
    stacks = min(math.prod(first[:-2]), math.prod(second[:-2])) or 1
    terms = sizes[0] * sizes[1] // first[-1] // stacks
    return max(
        terms // TERMS_OF_AN_ELEMENT, terms // first[-1], max(sizes) // OPERANDS_OF_AN_ELEMENT
    )


def _is_mask(entry: Any) -> bool:
    return (is_proxy(entry) or isinstance(entry, np.ndarray)) and entry.dtype.kind == "b"


def _axes_taken(entry: Any) -> int:
    return int(entry.ndim) if _is_mask(entry) else int(entry is not None and entry is not ...)


def picked_size(x: Any, index: Any) -> int:
    """About how many elements an index with arrays looks at, if its masks are all true."""
    entries, shape = index if type(index) is tuple else (index,), shape_of(x)
    axis, kept, masked, positions = 0, list(shape), 1, []
    for place, entry in enumerate(entries):
        axes = _axes_taken(entry)
        if entry is ...:
            axis = max(len(shape) - sum(map(_axes_taken, entries[place + 1 :])), axis)
        elif type(entry) is not slice:
            kept[axis : axis + axes] = [1] * axes
            if _is_mask(entry):
                masked = max(masked, _count(entry))
            else:
                positions.append(entry)
        axis += axes
    picked = max(masked, _broadcast_size(positions), *map(_count, positions))
    return min(math.prod(kept) * picked, 64 * max(math.prod(shape), picked))
