"""NumPy's functions that take no array, so that NumPy's dispatch cannot bring them here."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid.policy import NEVER, is_large, is_proxy, may_move, the_policy
from pyfuse_cl.traits import traits_of

if TYPE_CHECKING:
    from pyfuse_cl.handle import namespace
    from pyfuse_cl.hybrid import calls, functions, results, storage
else:
    namespace = deferred("pyfuse_cl.handle.namespace")
    calls = deferred("pyfuse_cl.hybrid.calls")
    functions = deferred("pyfuse_cl.hybrid.functions")
    results = deferred("pyfuse_cl.hybrid.results")
    storage = deferred("pyfuse_cl.hybrid.storage")

_policy = the_policy()
_JOINERS = {np.r_: "r_", np.c_: "c_"}
_REALS = (int, float, np.int64, np.float64)


def _adopted(found: Any) -> Any:
    return results.from_host(found) if may_move(found) else found


def adopting(theirs: Callable[..., Any], module: str = "pyfuse_cl.numpy") -> Any:
    """NumPy makes the array, which then may move."""

    @functools.wraps(theirs)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return _adopted(theirs(*arguments, **options))

    wrapper.__module__ = module
    return wrapper


def converting(theirs: Callable[..., Any]) -> Any:
    """`array`, `asarray` and their like."""
    name = theirs.__name__

    @functools.wraps(theirs)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        first = given = arguments[0] if arguments else None
        while type(first) in (list, tuple) and first:
            first = first[0]
        if is_proxy(first):
            ours = getattr(namespace.package, name)
            traits = traits_of(ours) if first is given else calls.READS
            return functions.call_of(theirs, ours, traits, arguments, options).run()
        return _adopted(theirs(*arguments, **options))

    wrapper.__module__ = "pyfuse_cl.numpy"
    return wrapper


def _of_shape(shape: Any = (), *rest: Any, **options: Any) -> Any:
    if type(shape) in (tuple, list) and all([isinstance(n, int | np.integer) for n in shape]):
        return math.prod(map(int, shape))
    return int(shape) if isinstance(shape, int | np.integer) else 0


def _of_range(*bounds: Any, **options: Any) -> Any:
    if not 0 < len(bounds) < 4 or not all([type(x) in _REALS for x in bounds]):
        return 0
    bounds = tuple([x.item() if isinstance(x, np.generic) else x for x in bounds])
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return step and math.isfinite(count := (stop - start) / step) and int(count)


def _of_steps(start: Any = 0, stop: Any = 0, num: Any = 50, *rest: Any, **options: Any) -> Any:
    return _of_shape(num) if type(start) in _REALS and type(stop) in _REALS else 0


def _of_square(N: Any = 0, M: Any = None, *rest: Any, **options: Any) -> Any:
    return _of_shape((N, M if type(M) is int else N))


def _of_indices(
    dimensions: Any = (), dtype: Any = int, sparse: Any = False, *_: Any, **__: Any
) -> Any:
    is_dense = type(dimensions) in (tuple, list) and sparse is False
    return len(dimensions) * _of_shape(dimensions) if is_dense else 0


SIZES = dict.fromkeys(("empty", "full", "ones", "zeros"), _of_shape) | {
    "arange": _of_range,
    "eye": _of_square,
    "identity": _of_square,
    "indices": _of_indices,
    "linspace": _of_steps,
}


def making(theirs: Callable[..., Any]) -> Any:
    """A large one is made on the device, where it may never need to be stored."""
    name, size_of = theirs.__name__, SIZES[theirs.__name__]

    @functools.wraps(theirs)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        size = size_of(*arguments, **options)
        if size < _policy.break_even or not is_large(size):
            return _adopted(theirs(*arguments, **options))
        ours = getattr(namespace.package, name.replace("empty", "zeros"))  # See `call_of`.
        made = calls.ArrayCall(name, theirs, ours, arguments, options, size=size).run()
        if name in ("empty", "zeros") and is_proxy(made) and not made._storage.on_host:
            with storage.lock:  # Untouched pages cost nothing, so it starts on both sides.
                memory = made._storage
                memory.base, memory.on_host = np.zeros(size, made.dtype), True
                storage.note_use(memory, NEVER // 2)  # If its first use is small, that is NumPy's.
        return made

    wrapper.__module__ = "pyfuse_cl.numpy"
    return wrapper


CONVERTERS = (np.array, np.asanyarray, np.asarray, np.ascontiguousarray, np.asfortranarray)
MAKERS: dict[Any, Any] = {theirs: converting(theirs) for theirs in CONVERTERS}
"""By NumPy's function, the one that stands for it."""
MAKERS |= {getattr(np, name): making(getattr(np, name)) for name in SIZES}


class Subscriptable:
    """`mgrid`, `r_` and their like."""

    def __init__(self, theirs: Any) -> None:
        self._theirs, self.__doc__ = theirs, theirs.__doc__

    def __getitem__(self, index: Any) -> Any:
        theirs = functools.partial(type(self._theirs).__getitem__, self._theirs)
        size = _size_of_grid(index) if self._theirs is np.mgrid else 0
        ours = _grid if is_large(size) else None
        if self._theirs in _JOINERS and _are_pieces(index):
            ours = getattr(namespace.package, _JOINERS[self._theirs]).__getitem__
        if _policy.proxy_class is None:
            return _adopted(theirs(index))
        return calls.ArrayCall("[...]", theirs, ours, (index,), {}, size=size or -1).run()


def _are_pieces(index: Any) -> bool:
    """With no slice and no directive among them."""
    pieces = index if type(index) is tuple else ()
    return any(map(is_proxy, pieces)) and all(
        [is_proxy(x) or type(x) is np.ndarray or type(x) in _REALS for x in pieces]
    )


def _size_of_grid(index: Any) -> int:
    if type(index) not in (tuple, list) or len(index) < 2 or set(map(type, index)) != {slice}:
        return 0
    return len(index) * math.prod(map(len, _ranges(index) or map(np.ravel, np.ogrid[tuple(index)])))


def _ranges(index: Any) -> list[range]:
    """None, unless all its slices are of modest integers."""
    bounds = [(x.start or 0, x.stop, 1 if x.step is None else x.step) for x in index]
    given = [n for x in index for n in (x.start, x.stop, x.step) if n is not None]
    is_plain = all([type(n) is int and abs(n) < 2**31 for n in given])
    return [range(*x) for x in bounds] if is_plain and all([x[1] and x[2] for x in bounds]) else []


def _grid(index: Any) -> Any:
    """NumPy works out an axis of floats, so that the numbers are its very own."""
    ours = namespace.package
    counted = [ours.arange(x.start, x.stop, x.step) for x in _ranges(index)]
    axes = (
        ours.meshgrid(*counted, indexing="ij", sparse=True) if counted else np.ogrid[tuple(index)]
    )
    return ours.stack(ours.broadcast_arrays(*axes))


def drawing(theirs: Callable[..., Any]) -> Any:
    """A random function or method. It may shuffle an array that it is given, or fill one."""

    @functools.wraps(theirs)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        for x in (*arguments, *options.values()) if options else arguments:
            if is_proxy(x):
                return calls.ArrayCall(
                    theirs.__name__, theirs, None, arguments, options, calls.MAY_VIEW
                ).run()
        return _adopted(theirs(*arguments, **options))

    return wrapper


# If a proxy slips through to NumPy's own generator, that would swap rows as views, and lose half.
warnings.filterwarnings("error", "you are shuffling a 'DeviceArray'", UserWarning)
