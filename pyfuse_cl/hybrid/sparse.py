"""Keeps the device's copies of SciPy's sparse matrices, and notices any change to the originals.

A matrix's arrays can be written only by someone who has fetched one of its attributes, or who holds
another reference. Both show, at no cost that grows with the matrix. Either makes it *suspect*, and
its next product first compares it with a snapshot.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import weakref
from collections import Counter
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.hybrid import internals
from pyfuse_cl.hybrid.addresses import addressed, owner_of
from pyfuse_cl.hybrid.calls import ArrayCall
from pyfuse_cl.hybrid.policy import DECLINED, is_large, is_proxy, the_policy
from pyfuse_cl.hybrid.results import suits_device
from pyfuse_cl.hybrid.storage import lock
from pyfuse_cl.scipy.cores.products import Rows
from pyfuse_cl.stream import tape_for
from pyfuse_cl.traits import Traits

FIRST_USES = 3  # of a matrix, which cost SciPy about as much as its way to the device does
_FIELDS = ("data", "indices", "indptr", "coords", "offsets")
_WAYS_IN = frozenset({*_FIELDS, "__dict__", "__getstate__", "__reduce__", "__reduce_ex__"})
_READERS = frozenset(
    {"__init__", "_check", "_getnnz", "check_format", "diagonal", "dtype", "prune", "transpose"}
    | {"_matmul_multivector", "_matmul_vector"}
)
"""SciPy's methods that write to no array, and pass one on only to another matrix."""
_PRODUCT = Traits(cost=2)

_policy = the_policy()
_own_attribute = object.__getattribute__


class _Memory:
    """What is known of one array that owns its elements."""

    def __init__(self) -> None:
        self.fetches = 0
        self.holders: dict[int, Any] = {}  # weak references to the matrices that use it


class _Copy:
    def __init__(self, memories: list[_Memory]) -> None:
        self.memories, self.uses, self.needed = memories, 0, FIRST_USES
        self.rows: Rows | None = None
        self.snapshot: list[Any] = []
        self.fetches: list[int | None] = []  # None for memory that was within another's reach


_memories: dict[int, _Memory] = {}
_copies: dict[Any, _Copy] = {}


def arrays_of(matrix: Any) -> list[Any]:
    fields = _own_attribute(matrix, "__dict__")
    found = [fields[name] for name in _FIELDS if name in fields]
    return [x for own in found for x in (own if type(own) is tuple else (own,))]


def _note_holder(matrix: Any, fetches: int) -> None:
    for array in arrays_of(matrix):
        if type(array) is np.ndarray and (memory := _memories.get(id(owner_of(array)))):
            memory.fetches += fetches
            if id(matrix) not in memory.holders:
                forget = functools.partial(memory.holders.pop, id(matrix))
                memory.holders[id(matrix)] = weakref.ref(matrix, forget)


def _note_every_holder() -> None:
    """As `csr_matrix(a)` does, one that has not been used since may share its arrays."""
    for x in gc.get_objects():
        hook: object = type(x).__getattribute__
        if hook is _watched_attribute:
            _note_holder(x, 0)


def _watched_attribute(matrix: Any, name: str) -> Any:
    if name in _WAYS_IN:
        frame = internals.current_frame(1)
        is_scipys = str(frame.f_globals.get("__name__")).startswith("scipy.sparse._")
        method = frame.f_code.co_qualname.partition(".<")[0].rpartition(".")[2]
        _note_holder(matrix, not (is_scipys and method in _READERS))
    return _own_attribute(matrix, name)


@functools.cache
def _is_watched(kind: Any) -> bool:
    """Only SciPy's own classes are, from their first large product on."""
    bases = [base for base in kind.__mro__ if base.__name__ == "_data_matrix"]
    if not bases or not kind.__module__.startswith("scipy.sparse._"):
        return False
    type.__setattr__(bases[0], "__getattribute__", _watched_attribute)
    return True


def _paths_to(memory: _Memory, owner: int) -> tuple[list[Any], Counter[int]]:
    """The objects between the matrices and their memory, and the references along those ways."""
    nodes, known = {}, Counter[int]()
    matrices = [x for reference in list(memory.holders.values()) if (x := reference()) is not None]
    stack = [_own_attribute(matrix, "__dict__") for matrix in matrices]
    while stack:
        node = stack.pop()
        known[id(node)] += 1
        if id(node) in nodes:
            continue
        nodes[id(node)] = node
        if type(node) is dict:
            below = [node[name] for name in _FIELDS if name in node]
        else:
            below = list(node) if type(node) is tuple else [node.base]
        stack += [x for x in below if type(x) is tuple]
        stack += [x for x in below if isinstance(x, np.ndarray) and id(owner_of(x)) == owner]
    return list(nodes.values()), known


def _is_private(memory: _Memory, owner: int) -> bool:
    """Whether only watched matrices lead to it."""
    nodes, known = _paths_to(memory, owner)
    nodes.append(object())
    *counts, alone = map(internals.references, nodes)
    is_shared = any(n - alone != known[id(x)] for n, x in zip(counts, nodes, strict=False))
    has_lender = any(id(x) == owner and not x.flags.owndata for x in nodes)
    return not (is_shared or has_lender or owner in addressed)


def _copy_of(matrix: Any) -> tuple[_Copy, list[int]]:
    """By its memory, so that each `a.T` finds the same one."""
    arrays = arrays_of(matrix)
    if any(type(x) is not np.ndarray for x in arrays):
        raise NotImplementedError("the matrix holds other arrays than NumPy's")
    places = [(x.__array_interface__["data"][0], x.shape, x.strides, x.dtype) for x in arrays]
    key, owners = (matrix.format, matrix.shape, *places), [owner_of(x) for x in arrays]
    if key not in _copies:
        for owner in owners:
            if id(owner) not in _memories:
                _memories[id(owner)] = _Memory()
                weakref.finalize(owner, _forget, id(owner)).atexit = False
        _copies[key] = _Copy([_memories[id(owner)] for owner in owners])
    _note_holder(matrix, 0)
    return _copies[key], [*map(id, owners)]


def _forget(owner: int) -> None:
    memory = _memories.pop(owner)
    for key, copy in list(_copies.items()):
        if memory in copy.memories:
            _copies.pop(key, None)


def _has_changed(array: Any, snapshot: Any) -> bool:
    bits = f"u{min(array.itemsize, 8)}"
    return not np.array_equal(np.ascontiguousarray(array).view(bits), snapshot.view(bits))


def _rows_of(matrix: Any, uses: int) -> Rows | None:
    """None until it has been used often enough. Each change doubles that."""
    copy, owners = _copy_of(matrix)
    if copy.rows is not None:
        suspects = zip(arrays_of(matrix), copy.snapshot, copy.memories, copy.fetches, strict=True)
        if any(own.fetches != seen and _has_changed(x, y) for x, y, own, seen in suspects):
            copy.rows, copy.snapshot, copy.uses, copy.needed = None, [], 0, 2 * copy.needed
        del suspects
    copy.uses += uses
    if copy.uses < copy.needed and not _policy.is_fixed:
        return None
    if copy.rows is None:
        copy.snapshot = [x.copy() for x in arrays_of(matrix)]
        with events.metered("transfer"):
            copy.rows = Rows(matrix, tape_for(None))
        _policy.committed += sum(x.nbytes for x in copy.snapshot)
        if not all(map(_is_private, copy.memories, owners)):
            _note_every_holder()
    pairs = zip(copy.memories, owners, strict=True)
    copy.fetches = [own.fetches if _is_private(own, owner) else None for own, owner in pairs]
    return copy.rows


def rows_of(matrix: Any, uses: int = 1) -> Rows | None:
    """The device's copy of a matrix, for so many products. None if SciPy is to work them out."""
    kind: Any = type(matrix)
    fits = suits_device(matrix.dtype) and 16 * matrix.nnz <= _policy.largest_bytes
    if not (fits and len(matrix.shape) == 2 and _is_watched(kind)):
        return None
    with lock, contextlib.suppress(NotImplementedError, MemoryError):
        return _rows_of(matrix, uses)
    return None


def product(matrix: Any, x: Any, is_transposed: bool = False, factor: Any = None) -> Any:
    """`matrix @ x` or `x @ matrix`, with the matrix times a factor if there is one.

    It is `DECLINED` if SciPy is to work it out.
    """
    if not (is_proxy(x) or type(x) is np.ndarray) or x.ndim not in (1, 2) or x.dtype.char == "e":
        return DECLINED
    if matrix.format == "coo" and 1 in matrix.shape:  # which may give a scalar
        return DECLINED
    work = matrix.nnz * x.size // max(matrix.shape[is_transposed - 1], 1)
    rows: Any = rows_of(matrix.T if is_transposed else matrix) if is_large(work) else None
    if rows is None:
        return DECLINED

    def ours(x: Any) -> Any:
        own = rows if factor is None else rows.scaled(factor)
        return own.matvec(x.T).T if is_transposed else own.matvec(x)

    def theirs(x: Any) -> Any:
        own = matrix if factor is None else matrix * factor
        return x @ own if is_transposed else own @ x

    return ArrayCall("sparse product", theirs, ours, (x,), {}, _PRODUCT, (), work).attempt()
