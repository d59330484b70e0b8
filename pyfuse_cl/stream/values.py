"""The results of ops, which never change once they are recorded."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pyfuse_cl.caller import Line
from pyfuse_cl.graph import DType, Options
from pyfuse_cl.operation import Operation
from pyfuse_cl.promotion import BOOL
from pyfuse_cl.runtime import Buffer

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

FOREVER = 2**62  # the last use of a value that is needed after the flush

_DEFAULTS = Options()
_references = sys.getrefcount


@no_gc
@cclass
class Value:
    """Pending while it has an operation. After that it has a buffer, an error, or no readers.

    One that has a `number` needs none of these: whatever uses it is given the number.
    """

    size: int
    dtype: DType
    itemsize: int
    nbytes: int
    operation: Operation | None
    inputs: tuple[Any, ...]  # values and scalars
    offsets: tuple[int, ...]  # into each of them
    options: Options
    stream: int  # the number of the one that it was recorded in
    buffer: Buffer | None
    error: BaseException | None
    checks: tuple[Check, ...]
    claim: object  # None, or an object that only it and the cell that points to it refer to
    overwrites: bool  # it replaced one of its inputs in a cell
    deferrals: int  # flushes that used it without storing it
    origin: str | Line  # what made a flush store it: a line is that of a read
    exposed: bool  # code outside this package may change its buffer

    # What the host knows of it
    number: Any  # its only element
    mirror: Mirror | None
    span: tuple[int, int, bool] | None  # bounds on its integers, and whether they all differ
    picked: Any  # of a mask: a view of it, and where that is true. Of integers: uses as indices
    fits: set[int] | None  # extents that all its integers were checked against, and found to index

    # What selection.py found in the flush that is under way. No other pass writes to a value.
    stamp: int  # of that flush, or else the rest mean nothing
    marks: int
    index: int  # among the values that run
    last_use: int  # the index of its last reader
    stays: bool  # it is computed, and still left pending, unless a cut has to store it

    def is_live(self) -> bool:
        """Whether an array points to it, and would have to compute it."""
        if self.claim is None or (self.number is not None and self.buffer is None):
            return False
        return _claimants(self) > _UNCLAIMED

    def has_several_cells(self) -> bool:
        return _claimants(self) > _UNCLAIMED + 1

    def store(self, buffer: Buffer | None) -> None:
        if self.stays:  # It can no longer be computed again, so its buffer outlives the flush.
            self.last_use, self.stays = FOREVER, False
        self.buffer, self.operation, self.inputs = buffer, None, ()

    def fail(self, error: BaseException) -> None:
        self.error, self.number, self.mirror = error, None, None
        self.store(None)


def new_value(size: int, dtype: DType, itemsize: int) -> Value:
    value: Value = Value.__new__(Value)
    value.size, value.dtype, value.itemsize, value.nbytes = size, dtype, itemsize, size * itemsize
    value.operation = value.buffer = value.error = value.claim = None
    value.number = value.mirror = value.span = value.picked = value.fits = None
    value.inputs = value.offsets = value.checks = ()
    value.options, value.origin = _DEFAULTS, ""
    value.overwrites = value.exposed = value.stays = False
    value.stream = value.deferrals = value.stamp = 0
    return value


def _claimants(value: Value) -> int:
    """A weak reference to the cell would serve too, but cost a quarter of the time of recording."""
    return _references(value.claim)


def _claimants_with_no_cell() -> int:
    """Whether the call itself holds a reference depends on how this was compiled."""
    value = new_value(0, BOOL, 1)
    value.claim = object()
    return _claimants(value)


_UNCLAIMED = _claimants_with_no_cell()


class Mirror:
    """A run of a value's elements that the host holds too."""

    __slots__ = ("count", "host", "items", "start")

    def __init__(self, start: int, host: NDArray[Any]) -> None:
        self.start, self.count, self.host = start, len(host), host
        self.items: Any = host.data  # which gives and takes Python's numbers


class Check:
    """A fault that only the device can find. Every value derived from the suspect carries it."""

    __slots__ = ("claim", "error", "failed", "flag")

    def __init__(self, flag: Value, error: Exception) -> None:
        self.flag: Value | None = flag  # None once it has been read
        self.claim = flag.claim  # which keeps it live
        self.error = error
        self.failed = False
