"""The calls that `pyfuse_cl` answers where NumPy raises, or answers otherwise. NumPy runs them.

docs/numpy.md lists these departures, and tests/differential/drop_in.py looks for any others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from pyfuse_cl.hybrid.storage import Proxy, described, size_of

Rule = Callable[[tuple[Any, ...], dict[str, Any]], bool]

_TAKES_ANY_NUMBER = ("clip", "fill", "full", "full_like", "where")  # as an operand, and no length
_OTHER_BYTE_ORDER = np.dtype("i2").newbyteorder().byteorder


def _leaves(items: Any) -> Iterator[Any]:
    for item in items:
        if type(item) in (tuple, list):
            if not {int, float}.issuperset(map(type, item)):
                yield from _leaves(item)
        else:
            yield item


def _argument(arguments: tuple[Any, ...], options: dict[str, Any], place: int, name: str) -> Any:
    return arguments[place] if place < len(arguments) else options.get(name)


def _dtype(x: Any) -> Any:
    return described(x).dtype if isinstance(x, Proxy) else np.asarray(x).dtype


def _ndim(x: Any) -> int:
    return int(described(x).ndim if isinstance(x, Proxy) else np.ndim(x))


def _is_array(x: Any) -> bool:
    return isinstance(x, Proxy | np.ndarray)


def _is_odd(x: Any) -> bool:
    """Whether it has no elements, or may stand for a length or an axis and then wrap."""
    if isinstance(x, Proxy):
        return not size_of(x)
    if isinstance(x, np.ndarray):
        return not x.size or not x.ndim
    return isinstance(x, np.unsignedinteger | np.int8 | np.int16)


def _names_an_odd_dtype(x: Any) -> bool:
    """The device has one byte order, and keeps no metadata."""
    if isinstance(x, np.dtype):
        return not x.isnative or x.metadata is not None
    return type(x) is str and x.startswith(_OTHER_BYTE_ORDER)


def _is_odd_output(name: str, out: Any, given: list[Any]) -> bool:
    """A function may compute in the dtype of its `out`, or insist on one."""
    first = next(filter(_is_array, given))
    if name in ("argmax", "argmin", "nanargmax", "nanargmin"):
        return True
    if name == "dot" and not described(out).flags.c_contiguous:
        return True
    return out is not first and (_dtype(out) != _dtype(first) or _dtype(out).kind not in "fc")


def _always(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    return True


def _has(*names: str) -> Rule:
    return lambda arguments, options: all(options.get(name) is not None for name in names)


def _starts_with(kinds: str) -> Rule:
    return lambda arguments, options: not arguments or _dtype(arguments[0]).kind in kinds


def _has_uint64(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    given = _leaves((*arguments, *options.values()))
    return any(_is_array(x) and _dtype(x) == np.uint64 for x in given)


def _has_bools(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    return any(isinstance(x, bool | np.bool) for x in _leaves(arguments))


def _lacks_arrays(count: int) -> Rule:
    return lambda arguments, options: sum(map(_is_array, arguments[:count])) < count


def _casts_unsafely(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    if len(arguments) < 3:
        return True
    return _is_array(arguments[2]) and not np.can_cast(_dtype(arguments[2]), _dtype(arguments[0]))


def _has_odd_positions(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    positions = _argument(arguments, options, 1, "obj")
    return type(positions) is not slice and _dtype(positions).kind != "i"


def _is_odd_quantile(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    if _starts_with("i")(arguments, options) or options.get("weights") is not None:
        return True
    if not len(arguments[0]):  # A selection by a mask learns only now that it is empty.
        return True
    levels = _argument(arguments, options, 1, "q")
    axis = _argument(arguments, options, 2, "axis")
    if type(levels) in (int, float):
        return False
    return _ndim(levels) != 1 or type(axis) in (tuple, list)


def _has_a_second_row(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    other = _argument(arguments, options, 1, "y")
    return _ndim(other) == 2 and len(other) == 1


def _has_one_bound(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """`numpy.clip` refuses that, though the method does not."""
    return len(arguments) + len(options.keys() & {"a_min", "a_max"}) == 2


def _has_a_path(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    return type(options.get("optimize")) in (list, tuple)


def _compares_integers(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """NumPy rounds them to floats if the edges fall."""
    edges = _argument(arguments, options, 1, "bins")
    return _starts_with("iu")(arguments, options) and _dtype(edges).kind in "iu"


def has_no_slices(index: Any) -> bool:
    entries = index if type(index) is tuple else (index,)
    return not any(type(entry) is slice or entry is None or entry is ... for entry in entries)


def _drops_axes(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """An assignment to an element, or through a mask, takes no value with axes to spare."""
    _, index, value = arguments
    if not _is_array(value) or not has_no_slices(index):
        return False
    if _is_array(index) and _dtype(index).kind == "b":
        return _ndim(index) == _ndim(arguments[0]) and _ndim(value) > 1
    return bool(_ndim(value) and (size_of(value) if isinstance(value, Proxy) else value.size) == 1)


def _gives_views(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    return not options.get("copy", True)


def _is_not_float(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """SciPy has loops for two dtypes, and its own way to choose one for the others."""
    return any(_dtype(x) not in (np.float32, np.float64) for x in arguments)


_RULES: dict[str, Rule] = {
    """arctan2.reduce broadcast_arrays lcm.accumulate lcm.reduce lcm.reduceat
       power.reduce""": _always,
    "argpartition bincount choose insert partition put ravel_multi_index repeat take": _has_uint64,
    "put_along_axis take_along_axis unravel_index .at .reduceat": _has_uint64,
    "astype diff imag nan_to_num nanmax nanmin real rollaxis": _lacks_arrays(1),
    "correlate union1d": _lacks_arrays(2),
    "clip": _has_one_bound,
    "concatenate stack": _has("out", "dtype"),
    "corrcoef cov": _has_a_second_row,
    "delete insert": _has_odd_positions,
    "digitize": _compares_integers,
    "divmod frexp modf": _has("out"),  # The first would be written though the second is refused.
    "einsum": _has_a_path,
    "erf erfc erfinv expit gamma gammaln logit psi": _is_not_float,
    "i0e i1 i1e j0 j1 k0 k0e k1 k1e y0 y1": _is_not_float,
    "gradient histogram histogram_bin_edges": _starts_with("b"),
    "isin": _has("kind"),
    "meshgrid": _gives_views,
    "nanpercentile nanquantile percentile quantile": _is_odd_quantile,
    "place putmask": _casts_unsafely,
    "reshape": _has_bools,
    "setitem": _drops_axes,
    "sliding_window_view": _has("writeable"),
    "unwrap": _starts_with("biu"),
}


@cache
def rules_for(name: str) -> list[Rule]:
    """A ufunc's method, such as `add.at`, also has those of `.at`."""
    wanted = {name, name[name.find(".") :]} if "." in name else {name}
    return [rule for names, rule in _RULES.items() if wanted.intersection(names.split())]


def departs(
    name: str, is_operation: bool, arguments: Any, options: dict[str, Any], outputs: Any
) -> bool:
    """An operation is an operator or a ufunc's call, all of whose arguments are operands."""
    given = list(_leaves((*arguments, *options.values())))
    if any(map(_names_an_odd_dtype, given)):
        return True
    if not (is_operation or name in _TAKES_ANY_NUMBER) and (
        any(map(_is_odd, given)) or any(_is_odd_output(name, x, given) for x in outputs)
    ):
        return True
    try:
        return any(rule(arguments, options) for rule in rules_for(name))
    except (TypeError, ValueError):  # such as a ragged list, about which NumPy has its own words
        return True
