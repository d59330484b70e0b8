"""Values never change once recorded. A cell is the mutable storage that points to one."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from pyfuse_cl.graph import DType, Options
from pyfuse_cl.operation import Operation
from pyfuse_cl.promotion import BOOL

if TYPE_CHECKING:
    from cython import cclass, no_gc
    from numpy.typing import NDArray

    from pyfuse_cl.caller import Line
    from pyfuse_cl.runtime import Buffer, Device
    from pyfuse_cl.stream.tape import Tape
    from pyfuse_cl.stream.trace import Trace
else:
    from pyfuse_cl.native import cclass, no_gc

_DEFAULTS = Options()
_references = sys.getrefcount


@no_gc
@cclass
class Value:
    """Pending while it has an operation. After that it has a buffer, an error, or no readers.

    One that has a `number` needs none of these: whatever uses it is given the number.
    """

    __slots__ = (
        "address",
        "age",
        "buffer",
        "checks",
        "claim",
        "deferrals",
        "dtype",
        "error",
        "exposed",
        "index",
        "inputs",
        "itemsize",
        "last_use",
        "marks",
        "mirror",
        "nbytes",
        "number",
        "offsets",
        "operation",
        "options",
        "origin",
        "overwrites",
        "picked",
        "placed",
        "position",
        "size",
        "span",
        "stamp",
        "stays",
    )

    size: int
    dtype: DType
    itemsize: int
    nbytes: int
    operation: Operation | None
    inputs: tuple[Any, ...]  # values and scalars
    offsets: tuple[int, ...]  # into each of them
    options: Options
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

    # Notes of the flush that is under way. They mean nothing unless their stamp is that flush's.
    stamp: int
    marks: int
    index: int  # among the values that run
    last_use: int  # the index of its last reader
    stays: bool  # it is computed, and still left pending
    age: int
    placed: int  # the stamp of the next two, which belong to one window or one interpreter's launch
    position: int
    address: int

    def is_live(self) -> bool:
        """Whether an array points to it, and would have to compute it."""
        if self.claim is None or (self.number is not None and self.buffer is None):
            return False
        return _claimants(self) > _UNCLAIMED

    def store(self, buffer: Buffer | None) -> None:
        self.buffer, self.operation, self.inputs = buffer, None, ()

    def fail(self, error: BaseException) -> None:
        self.error, self.number, self.mirror = error, None, None
        self.store(None)


def new_value(size: int, dtype: DType, itemsize: int) -> Value:
    value: Value = Value.__new__(Value)
    value.size, value.dtype, value.itemsize, value.nbytes = size, dtype, itemsize, size * itemsize
    value.operation = value.buffer = value.error = value.claim = None
    value.number = value.mirror = value.span = value.picked = None
    value.inputs = value.offsets = value.checks = ()
    value.options, value.origin = _DEFAULTS, ""
    value.overwrites = value.exposed = value.stays = False
    value.deferrals = value.stamp = value.placed = 0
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


@no_gc
@cclass
class Cell:
    """Flat storage, shared by an array and its views. Made by `new_cell`."""

    __slots__ = ("__weakref__", "claim", "dtype", "held", "shared", "size", "tape")

    tape: Tape
    held: Value | None  # None in a subclass that stands for another cell
    claim: object
    size: int
    dtype: DType
    shared: bool  # whether code outside this package holds its buffer too

    @property
    def value(self) -> Value:
        assert self.held is not None
        return self.held

    @property
    def storage(self) -> Cell:
        """The cell that this one stands for, which is nearly always itself."""
        return self

    def assign(self, value: Value) -> None:
        claim = value.claim = object()
        self.held, self.claim = value, claim  # which ends the old value's


def new_cell(tape: Tape, value: Value) -> Cell:
    cell: Cell = Cell.__new__(Cell)
    cell.tape, cell.held, cell.size, cell.dtype = tape, value, value.size, value.dtype
    cell.shared = False
    if value.number is None:
        cell.claim = value.claim = object()
    return cell


def another_cell(tape: Tape, value: Value) -> Cell:
    """For a value that is claimed already. Nothing may write to this cell."""
    cell: Cell = Cell.__new__(Cell)
    cell.tape, cell.held, cell.size, cell.dtype = tape, value, value.size, value.dtype
    cell.shared, cell.claim = False, value.claim
    return cell


def value_in(cell: Cell) -> Value:
    value = cell.held
    return cell.value if value is None else value


class Check:
    """A fault that only the device can find. Every value derived from the suspect carries it."""

    __slots__ = ("error", "failed", "flag")

    def __init__(self, flag: Cell, error: Exception) -> None:
        self.flag: Cell | None = flag  # None once it has been read
        self.error = error
        self.failed = False


class Setting:
    """What applies to the ops that a thread records."""

    __slots__ = ("after_break", "device", "options", "outer", "trace")

    def __init__(
        self,
        device: Device | None,
        options: Options,
        outer: Setting | None,
        trace: Trace | None = None,
    ) -> None:
        self.device, self.outer, self.trace = device, outer, trace
        self.options = options  # a new object for each entry of a stream, which tells its ops apart
        self.after_break = options if options.reorder else options._replace(after_break=True)

    def owns(self, value: Value) -> bool:
        return value.options is self.options or value.options is self.after_break
